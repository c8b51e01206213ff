// The RISC-V half: QEMU's virt machine.
#include "board.h"

#define UART(offset) (*(volatile uint8_t *)(0x10000000 + (offset)))
#define UART_DATA UART(0)
#define UART_INTERRUPTS UART(1)
#define UART_STATE UART(5)
#define PLIC_PRIORITY(irq) REG(0x0c000000 + 4 * (irq))
#define PLIC_ENABLE REG(0x0c002000)
#define PLIC_CLAIM REG(0x0c200004)
#define MTIME(half) REG(0x0200bff8 + 4 * (half))
#define MTIMECMP(half) REG(0x02004000 + 4 * (half))
#define TICK_NS 100
#define CSR(name) ({ uint32_t value; __asm volatile ("csrr %0, " #name : "=r" (value)); value; })
// Reads a 64-bit counter, again if its high half moved meanwhile.
#define READ_64(low, high) ({ uint32_t h, l; do { h = high; l = low; } while (h != high); (uint64_t)h << 32 | l; })

enum { UART_IRQ = 10, RX_FULL = 1, TX_EMPTY = 0x20 };
enum { TIMER_TRAP = 7, EXTERNAL_TRAP = 11, IRQ_ENABLE = 8 };

__attribute__((interrupt, aligned(4))) static void on_trap(void) {
    uint32_t cause = CSR(mcause);
    if (cause == (1u << 31 | TIMER_TRAP)) {
        clock_on_alarm();
    } else if (cause == (1u << 31 | EXTERNAL_TRAP)) {
        uint32_t irq = PLIC_CLAIM;
        while (UART_STATE & RX_FULL) {
            serial_on_bell(UART_DATA);
        }
        PLIC_CLAIM = irq;
    } else {
        board_fault(cause, CSR(mepc));
    }
}

__attribute__((naked)) void cpu_start(void) {
    __asm volatile ("la sp, stack_top\n tail board_main");
}

void cpu_init(void) {
    cpu_elapsed_ns(); // mcycle runs on through a reset
    MTIMECMP(1) = 0xffffffff;
    PLIC_PRIORITY(UART_IRQ) = 1;
    PLIC_ENABLE = 1 << UART_IRQ;
    UART_INTERRUPTS = RX_FULL;
    __asm volatile ("csrw mtvec, %0" :: "r" (on_trap));
    __asm volatile ("csrw mie, %0" :: "r" (1 << TIMER_TRAP | 1 << EXTERNAL_TRAP));
    cpu_restore_irq(IRQ_ENABLE);
}

// Under -icount, mcycle counts virtual nanoseconds. mtime is too coarse to count instructions.
uint64_t cpu_elapsed_ns(void) {
    static uint64_t last;
    uint32_t before = CSR(mcycleh), low = CSR(mcycle), after = CSR(mcycleh);
    // No branch and no second try, so that every reading costs the same.
    uint64_t now = (uint64_t)(after - (after - before) * (low >> 31)) << 32 | low, elapsed = now - last;
    last = now;
    return elapsed;
}

void cpu_set_alarm(uint64_t ns_from_now) {
    uint64_t when = READ_64(MTIME(0), MTIME(1)) + ns_from_now / TICK_NS + 1;
    MTIMECMP(0) = when;
    MTIMECMP(1) = when >> 32;
}

void cpu_ring_host(void) {
    if (UART_STATE & TX_EMPTY) {
        UART_DATA = 0;
    }
}

uint32_t cpu_disable_irq(void) {
    uint32_t state;
    __asm volatile ("csrrci %0, mstatus, %1" : "=r" (state) : "i" (IRQ_ENABLE) : "memory");
    return state & IRQ_ENABLE;
}

void cpu_restore_irq(uint32_t state) {
    __asm volatile ("csrs mstatus, %0" :: "r" (state) : "memory");
}

void cpu_reset(void) {
    REG(0x100000) = 0x7777;
    for (;;) {
    }
}
