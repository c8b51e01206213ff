// Included by extmod/modmachine.c.
#include "board.h"

#define MICROPY_PY_MACHINE_EXTRA_GLOBALS \
    {MP_ROM_QSTR(MP_QSTR_Pin), MP_ROM_PTR(&board_pin_type)}, \
    {MP_ROM_QSTR(MP_QSTR_RTC), MP_ROM_PTR(&board_rtc_type)}, \
    {MP_ROM_QSTR(MP_QSTR_UART), MP_ROM_PTR(&board_uart_type)}, \
    {MP_ROM_QSTR(MP_QSTR_WDT), MP_ROM_PTR(&board_wdt_type)}, \
    {MP_ROM_QSTR(MP_QSTR_PWRON_RESET), MP_ROM_INT(RESET_CONSTANT(PWRON_RESET))}, \
    {MP_ROM_QSTR(MP_QSTR_HARD_RESET), MP_ROM_INT(RESET_CONSTANT(HARD_RESET))}, \
    {MP_ROM_QSTR(MP_QSTR_WDT_RESET), MP_ROM_INT(RESET_CONSTANT(WDT_RESET))}, \
    {MP_ROM_QSTR(MP_QSTR_DEEPSLEEP_RESET), MP_ROM_INT(RESET_CONSTANT(DEEPSLEEP_RESET))}, \
    {MP_ROM_QSTR(MP_QSTR_SOFT_RESET), MP_ROM_INT(RESET_CONSTANT(SOFT_RESET))},

static void mp_machine_idle(void) {
    clock_idle(1);
}

static void mp_machine_reset(void) {
    board_reset(HARD_RESET);
}

static mp_int_t mp_machine_reset_cause(void) {
    return RESET_CONSTANT(shared.reset_cause);
}

static mp_obj_t mp_machine_unique_id(void) {
    return mp_obj_new_bytes((uint8_t *)shared.unique_id, shared.unique_id_bytes);
}

static mp_obj_t mp_machine_get_freq(void) {
    return MP_OBJ_NEW_SMALL_INT(1000000000 / 128);
}

static void mp_machine_set_freq(size_t n_args, const mp_obj_t *args) {
    mp_raise_ValueError(MP_ERROR_TEXT("cannot change frequency"));
}

static void mp_machine_lightsleep(size_t n_args, const mp_obj_t *args) {
    if (n_args) {
        clock_sleep(MAX(mp_obj_get_int(args[0]), 0) * MS);
    } else {
        clock_idle(UINT32_MAX);
    }
}

static void mp_machine_deepsleep(size_t n_args, const mp_obj_t *args) {
    uint64_t ns = n_args ? MAX(mp_obj_get_int(args[0]), 0) * MS : INT64_MAX;
    clock_set_watchdog(0);
    clock_sleep(ns);
    board_reset(DEEPSLEEP_RESET);
}
