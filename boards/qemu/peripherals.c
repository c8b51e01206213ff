// machine.WDT, machine.RTC and machine.Pin.
#include <string.h>
#include "board.h"

static uint32_t watchdog_ms;

static mp_obj_t wdt_feed(mp_obj_t self) {
    clock_set_watchdog(watchdog_ms);
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(wdt_feed_obj, wdt_feed);

static mp_obj_t wdt_new(const mp_obj_type_t *type, size_t n_args, size_t n_kw, const mp_obj_t *args) {
    static const mp_arg_t allowed[] = {{MP_QSTR_id, MP_ARG_INT}, {MP_QSTR_timeout, MP_ARG_INT, {.u_int = 5000}}};
    static const mp_obj_base_t watchdog = {&board_wdt_type};
    mp_arg_val_t values[MP_ARRAY_SIZE(allowed)];
    mp_arg_parse_all_kw_array(n_args, n_kw, args, MP_ARRAY_SIZE(allowed), allowed, values);
    if (values[1].u_int <= 0) {
        mp_raise_ValueError(MP_ERROR_TEXT("WDT timeout too short"));
    }
    watchdog_ms = values[1].u_int;
    clock_set_watchdog(watchdog_ms);
    return MP_OBJ_FROM_PTR(&watchdog);
}

static const mp_rom_map_elem_t wdt_table[] = {{MP_ROM_QSTR(MP_QSTR_feed), MP_ROM_PTR(&wdt_feed_obj)}};
static MP_DEFINE_CONST_DICT(wdt_dict, wdt_table);
MP_DEFINE_CONST_OBJ_TYPE(board_wdt_type, MP_QSTR_WDT, MP_TYPE_FLAG_NONE, make_new, wdt_new, locals_dict, &wdt_dict);

static mp_obj_t rtc_memory(size_t n_args, const mp_obj_t *args) {
    uint8_t *memory = (uint8_t *)shared.rtc_memory;
    if (n_args == 1) {
        return mp_obj_new_bytes(memory, shared.rtc_memory_bytes);
    }
    mp_buffer_info_t buffer;
    mp_get_buffer_raise(args[1], &buffer, MP_BUFFER_READ);
    if (buffer.len > sizeof shared.rtc_memory) {
        mp_raise_ValueError(MP_ERROR_TEXT("buffer too long"));
    }
    memcpy(memory, buffer.buf, buffer.len);
    shared.rtc_memory_bytes = buffer.len;
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(rtc_memory_obj, 1, 2, rtc_memory);

static mp_obj_t rtc_new(const mp_obj_type_t *type, size_t n_args, size_t n_kw, const mp_obj_t *args) {
    static const mp_obj_base_t rtc = {&board_rtc_type};
    return MP_OBJ_FROM_PTR(&rtc);
}

static const mp_rom_map_elem_t rtc_table[] = {{MP_ROM_QSTR(MP_QSTR_memory), MP_ROM_PTR(&rtc_memory_obj)}};
static MP_DEFINE_CONST_DICT(rtc_dict, rtc_table);
MP_DEFINE_CONST_OBJ_TYPE(board_rtc_type, MP_QSTR_RTC, MP_TYPE_FLAG_NONE, make_new, rtc_new, locals_dict, &rtc_dict);

// A pin is wired to nothing: it reads what was last written to it, or its pull.
enum { PINS = 64, LED = 25, PULL_UP = 1, PULL_DOWN = 2 };
static bool levels[PINS];

typedef struct {
    mp_obj_base_t base;
    bool *level;
} pin_t;

#define LEVEL(pin) (*((pin_t *)MP_OBJ_TO_PTR(pin))->level)

static mp_obj_t pin_new(const mp_obj_type_t *type, size_t n_args, size_t n_kw, const mp_obj_t *args) {
    enum { ID, MODE, PULL, VALUE };
    static const mp_arg_t allowed[] = {
        {MP_QSTR_id, MP_ARG_REQUIRED | MP_ARG_OBJ}, {MP_QSTR_mode, MP_ARG_OBJ},
        {MP_QSTR_pull, MP_ARG_OBJ}, {MP_QSTR_value, MP_ARG_KW_ONLY | MP_ARG_OBJ},
    };
    mp_arg_val_t values[MP_ARRAY_SIZE(allowed)];
    mp_arg_parse_all_kw_array(n_args, n_kw, args, MP_ARRAY_SIZE(allowed), allowed, values);
    mp_obj_t id = values[ID].u_obj;
    mp_uint_t number = mp_obj_equal(id, MP_OBJ_NEW_QSTR(MP_QSTR_LED)) ? LED : mp_obj_get_int(id);
    if (number >= PINS) {
        mp_raise_ValueError(MP_ERROR_TEXT("invalid pin"));
    }
    pin_t *self = mp_obj_malloc(pin_t, type);
    self->level = &levels[number];
    if (values[VALUE].u_obj) {
        *self->level = mp_obj_is_true(values[VALUE].u_obj);
    } else if (mp_obj_is_small_int(values[PULL].u_obj)) {
        *self->level = mp_obj_get_int(values[PULL].u_obj) == PULL_UP;
    }
    return MP_OBJ_FROM_PTR(self);
}

static mp_obj_t pin_call(mp_obj_t self, size_t n_args, size_t n_kw, const mp_obj_t *args) {
    if (!n_args) {
        return MP_OBJ_NEW_SMALL_INT(LEVEL(self));
    }
    LEVEL(self) = mp_obj_is_true(args[0]);
    return mp_const_none;
}

static mp_obj_t pin_value(size_t n_args, const mp_obj_t *args) {
    return pin_call(args[0], n_args - 1, 0, args + 1);
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(pin_value_obj, 1, 2, pin_value);

static mp_obj_t pin_on(mp_obj_t self) {
    LEVEL(self) = true;
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(pin_on_obj, pin_on);

static mp_obj_t pin_off(mp_obj_t self) {
    LEVEL(self) = false;
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(pin_off_obj, pin_off);

static const mp_rom_map_elem_t pin_table[] = {
    {MP_ROM_QSTR(MP_QSTR_value), MP_ROM_PTR(&pin_value_obj)},
    {MP_ROM_QSTR(MP_QSTR_on), MP_ROM_PTR(&pin_on_obj)},
    {MP_ROM_QSTR(MP_QSTR_off), MP_ROM_PTR(&pin_off_obj)},
    {MP_ROM_QSTR(MP_QSTR_IN), MP_ROM_INT(0)},
    {MP_ROM_QSTR(MP_QSTR_OUT), MP_ROM_INT(1)},
    {MP_ROM_QSTR(MP_QSTR_PULL_UP), MP_ROM_INT(PULL_UP)},
    {MP_ROM_QSTR(MP_QSTR_PULL_DOWN), MP_ROM_INT(PULL_DOWN)},
};
static MP_DEFINE_CONST_DICT(pin_dict, pin_table);
MP_DEFINE_CONST_OBJ_TYPE(
    board_pin_type, MP_QSTR_Pin, MP_TYPE_FLAG_NONE, make_new, pin_new, call, pin_call, locals_dict, &pin_dict);
