// The Xtensa half: QEMU's virt machine with a de212. That machine's RAM cannot be a file and it has no
// ivshmem, so the storage file is an NVMe controller's persistent memory region. The doorbell is a PCI UART.
#include <string.h>
#include "board.h"
#include "py/gc.h"
#include "py/persistentcode.h"

#define PCI(slot, offset) REG(0xf0100000 + ((slot) << 15) + (offset))
#define NVME_REGISTERS 0xf5000000
#define UART(offset) (*(volatile uint8_t *)(0xf0000000 + UART_PORT + (offset)))
#define RSR(name) ({ uint32_t value; __asm volatile ("rsr %0, " #name : "=r" (value)); value; })
#define WSR(name, value) __asm volatile ("wsr %0, " #name "\n rsync" :: "r" (value) : "memory")
#define TICK_NS 25

enum { NVME_SLOT = 1, UART_SLOT = 2, UART_PORT = 0x1000, PERSISTENT_MEMORY_ENABLE = 0xe04 };
enum { COMMAND = 0x04, BAR0 = 0x10, BAR4 = 0x20, IO_SPACE = 1, MEMORY_SPACE = 2 };
enum { WINDOWS_AND_USER_VECTOR = 0x40020 }; // in PS
enum { RX_FULL = 1, TX_EMPTY = 0x20, INTERRUPT_CAUSE = 4, PCI_IRQS = 15, TIMER_IRQ = 1 << 6 };
extern char data_start[], data_end[], data_image[], stack_top[], code_start[], code_end[];
void cpu_spill(void);

void cpu_boot(void) {
    memcpy(data_start, data_image, data_end - data_start);
    PCI(NVME_SLOT, BAR0) = NVME_REGISTERS;
    PCI(NVME_SLOT, BAR4) = (uint32_t)&shared;
    PCI(NVME_SLOT, COMMAND) = MEMORY_SPACE;
    REG(NVME_REGISTERS + PERSISTENT_MEMORY_ENABLE) = 1;
    PCI(UART_SLOT, BAR0) = UART_PORT;
    PCI(UART_SLOT, COMMAND) = IO_SPACE;
    board_main();
}

void cpu_on_trap(uint32_t cause, uint32_t pc) {
    if (cause != INTERRUPT_CAUSE) {
        board_fault(cause, pc);
    }
    if (RSR(interrupt) & TIMER_IRQ) {
        clock_on_alarm();
    }
    while (UART(5) & RX_FULL) {
        serial_on_bell(UART(0));
    }
}

void cpu_init(void) {
    cpu_elapsed_ns();
    WSR(ccompare0, RSR(ccount) - 1);
    UART(1) = RX_FULL;
    WSR(intenable, PCI_IRQS | TIMER_IRQ);
    cpu_restore_irq(WINDOWS_AND_USER_VECTOR);
}

uint64_t cpu_elapsed_ns(void) {
    static uint32_t last;
    uint32_t now = RSR(ccount), elapsed = now - last;
    last = now;
    // In halves, so that every reading costs the same.
    return ((uint64_t)((elapsed >> 16) * TICK_NS) << 16) + (elapsed & 0xffff) * TICK_NS;
}

void cpu_set_alarm(uint64_t ns_from_now) {
    // The counter wraps after 107 s. An alarm that goes off early is only set again.
    uint32_t ticks = (uint32_t)MIN(ns_from_now, 4000 * MS) / TICK_NS + 100;
    WSR(ccompare0, RSR(ccount) + ticks);
}

void cpu_ring_host(void) {
    if (UART(5) & TX_EMPTY) {
        UART(0) = 0;
    }
}

uint32_t cpu_disable_irq(void) {
    uint32_t state;
    __asm volatile ("rsil %0, 1" : "=r" (state) :: "memory");
    return state;
}

void cpu_restore_irq(uint32_t state) {
    WSR(ps, state);
}

void gc_helper_collect_regs_and_stack(void) {
    void **sp;
    cpu_spill();
    __asm volatile ("addi %0, a1, -16" : "=r" (sp));
    gc_collect_root(sp, (void **)stack_top - sp);
}

// As on an ESP32, native code is copied out of the heap, and freed only by a reset.
uint32_t cpu_code_bytes;
void *cpu_commit_code(void *code, size_t bytes, void *relocations) {
    char *place = code_start + cpu_code_bytes;
    if (place + bytes > code_end) {
        m_malloc_fail(bytes);
    }
    cpu_code_bytes += (bytes + 3) & ~3;
    if (relocations) {
        mp_native_relocate(relocations, code, (uintptr_t)place);
    }
    return memcpy(place, code, bytes);
}

// libgcc's C half is not rebuilt, so these stand in.
static uint64_t divide(uint64_t rest, uint64_t by, bool want_rest) {
    uint64_t quotient = 0, bit = 1;
    for (; by < rest && !(by >> 63); by <<= 1, bit <<= 1) {
    }
    for (; bit; by >>= 1, bit >>= 1) {
        if (rest >= by) {
            rest -= by;
            quotient |= bit;
        }
    }
    return want_rest ? rest : quotient;
}
uint64_t __udivdi3(uint64_t a, uint64_t b) {
    return divide(a, b, false);
}
uint64_t __umoddi3(uint64_t a, uint64_t b) {
    return divide(a, b, true);
}
int64_t __divdi3(int64_t a, int64_t b) {
    int64_t quotient = divide(a < 0 ? -a : a, b < 0 ? -b : b, false);
    return (a < 0) != (b < 0) ? -quotient : quotient;
}
int __popcountsi2(uint32_t bits) {
    int count = 0;
    for (; bits; bits >>= 1) {
        count += bits & 1;
    }
    return count;
}
