// The Cortex-M half: QEMU's MPS2 machines.
#include "board.h"

#define UART_DATA REG(0x40004000)
#define UART_STATE REG(0x40004004)
#define UART_CONTROL REG(0x40004008)
#define UART_CLEAR REG(0x4000400c)
#define UART_DIVIDER REG(0x40004010)
#define TIMER_CONTROL(n) REG(0x40000000 + 0x1000 * (n))
#define TIMER_VALUE(n) REG(0x40000004 + 0x1000 * (n))
#define TIMER_RELOAD(n) REG(0x40000008 + 0x1000 * (n))
#define TIMER_CLEAR(n) REG(0x4000000c + 0x1000 * (n))
#define TICK_NS 40

enum { CLOCK, ALARM };
enum { UART_IRQ = 0, ALARM_IRQ = 9 };
enum { TX_FULL = 1, RX_FULL = 2 };

static void on_uart(void) {
    UART_CLEAR = RX_FULL;
    while (UART_STATE & RX_FULL) {
        serial_on_bell(UART_DATA);
    }
}

static void on_alarm(void) {
    TIMER_CLEAR(ALARM) = 1;
    clock_on_alarm();
}

__attribute__((used)) static void report_fault(uint32_t *frame) {
    board_fault(REG(0xE000ED28), frame[6]); // CFSR, and the stacked PC
}

__attribute__((naked)) static void on_fault(void) {
    __asm volatile ("mov r0, sp\n bl report_fault");
}

void cpu_start(void) {
    #if defined(__ARM_FP)
    REG(0xE000ED88) |= 0xf << 20; // enable the FPU
    #endif
    #if !defined(__thumb2__)
    REG(0xE000ED14) |= 8; // fault on unaligned access, as a Cortex-M0 does
    #endif
    board_main();
}

extern char stack_top[];
__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    stack_top, cpu_start, [2 ... 15] = on_fault, [16 + UART_IRQ] = on_uart, [16 + ALARM_IRQ] = on_alarm,
};

void cpu_init(void) {
    TIMER_RELOAD(CLOCK) = TIMER_VALUE(CLOCK) = TIMER_RELOAD(ALARM) = 0xffffffff;
    TIMER_CONTROL(CLOCK) = 1;
    UART_DIVIDER = 16;
    UART_CONTROL = 1 | 2 | 8; // transmit, receive, interrupt on receiving
    (void)UART_DATA; // makes QEMU look for bytes that came during the reset
    REG(0xE000E100) = 1 << UART_IRQ | 1 << ALARM_IRQ;
}

uint64_t cpu_elapsed_ns(void) {
    static uint32_t last;
    uint32_t now = ~TIMER_VALUE(CLOCK), ticks = now - last;
    last = now;
    return (uint64_t)ticks * TICK_NS;
}

void cpu_set_alarm(uint64_t ns_from_now) {
    TIMER_CONTROL(ALARM) = 0;
    TIMER_VALUE(ALARM) = (uint32_t)(ns_from_now / 32) / 5 * 4 + 5; // ticks, rounded up, in 32 bits
    TIMER_CONTROL(ALARM) = 1 | 8; // count, and interrupt
}

void cpu_ring_host(void) {
    if (!(UART_STATE & TX_FULL)) {
        UART_DATA = 0;
    }
}

uint32_t cpu_disable_irq(void) {
    uint32_t state;
    __asm volatile ("mrs %0, primask\n cpsid i" : "=r" (state) :: "memory");
    return state;
}

void cpu_restore_irq(uint32_t state) {
    __asm volatile ("msr primask, %0" :: "r" (state) : "memory");
}

void cpu_reset(void) {
    REG(0xE000ED0C) = 0x05FA0004; // SYSRESETREQ
    for (;;) {
    }
}
