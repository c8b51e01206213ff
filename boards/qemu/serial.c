// The console and machine.UART. Their bytes pass through rings in shared memory, because QEMU's
// UARTs take 12 KB/s. The one real UART is only a doorbell, rung by whoever has written to a ring.
#include "board.h"
#include "py/mperrno.h"
#include "py/mphal.h"
#include "py/ringbuf.h"
#include "py/stream.h"

static uint32_t announced[CHANNELS];
static uint8_t console_bytes[260];
static ringbuf_t console = {console_bytes, sizeof console_bytes};

static size_t waiting(int channel) {
    return ((volatile uint32_t *)announced)[channel] - shared.to_board[channel].read;
}

static size_t receive(int channel, uint8_t *bytes, size_t most) {
    volatile ring_t *ring = &shared.to_board[channel];
    size_t count = waiting(channel), at = ring->read;
    count = MIN(count, most);
    for (size_t i = 0; i < count; i++) {
        bytes[i] = ring->bytes[at++ % RING_BYTES];
    }
    ring->read = at;
    return count;
}

static void send(int channel, const uint8_t *bytes, size_t count) {
    volatile ring_t *ring = &shared.to_host[channel];
    while (count) {
        size_t at = ring->written, room = RING_BYTES - (at - ring->read);
        if (!room) {
            clock_idle(1);
        }
        for (; room && count; room--, count--) {
            ring->bytes[at++ % RING_BYTES] = *bytes++;
        }
        ring->written = at;
        cpu_ring_host();
    }
}

// As on a USB board, Ctrl-C is seen only when it fits the small input buffer.
static void fill_console(void) {
    volatile ring_t *ring = &shared.to_board[0];
    size_t at = ring->read, count = waiting(0), room = ringbuf_free(&console);
    for (count = MIN(count, room); count; count--) {
        uint8_t byte = ring->bytes[at++ % RING_BYTES];
        if (byte == mp_interrupt_char) {
            mp_sched_keyboard_interrupt();
        } else {
            ringbuf_put(&console, byte);
        }
    }
    ring->read = at;
}

// Bytes are taken only with the host's latest bell, so no bell for them comes later to spoil a count.
void serial_on_bell(uint8_t number) {
    uint32_t written[CHANNELS];
    for (int channel = 0; channel < CHANNELS; channel++) {
        written[channel] = shared.to_board[channel].written;
    }
    if (number == shared.last_bell) {
        for (int channel = 0; channel < CHANNELS; channel++) {
            announced[channel] = written[channel];
        }
        fill_console();
        clock_woken = true;
    }
}

void serial_init(void) {
    for (int channel = 0; channel < CHANNELS; channel++) {
        announced[channel] = shared.to_board[channel].written;
    }
}

void serial_drop_input(void) {
    for (int channel = 0; channel < CHANNELS; channel++) {
        shared.to_board[channel].read = announced[channel];
    }
}

static bool console_ready(void) {
    if (console.iget == console.iput && waiting(0)) {
        uint32_t state = cpu_disable_irq();
        fill_console();
        cpu_restore_irq(state);
    }
    return console.iget != console.iput;
}

uintptr_t mp_hal_stdio_poll(uintptr_t flags) {
    return flags & ((console_ready() ? MP_STREAM_POLL_RD : 0) | MP_STREAM_POLL_WR);
}

int mp_hal_stdin_rx_chr(void) {
    while (!console_ready()) {
        mp_event_wait_indefinite();
    }
    return ringbuf_get(&console);
}

mp_uint_t mp_hal_stdout_tx_strn(const char *text, size_t count) {
    send(0, (const uint8_t *)text, count);
    return count;
}

typedef struct {
    mp_obj_base_t base;
    int channel;
    uint32_t timeout, timeout_char;
} uart_t;

// Settings other than the timeouts describe a wire, and are accepted without effect.
static mp_obj_t uart_init(size_t n_args, const mp_obj_t *args, mp_map_t *keywords) {
    uart_t *self = MP_OBJ_TO_PTR(args[0]);
    static const mp_arg_t allowed[] = {
        #define WIRE(name) {name, MP_ARG_OBJ, {.u_rom_obj = MP_ROM_NONE}}
        WIRE(MP_QSTR_baudrate), WIRE(MP_QSTR_bits), WIRE(MP_QSTR_parity), WIRE(MP_QSTR_stop),
        {MP_QSTR_timeout, MP_ARG_KW_ONLY | MP_ARG_INT}, {MP_QSTR_timeout_char, MP_ARG_KW_ONLY | MP_ARG_INT},
        WIRE(MP_QSTR_tx), WIRE(MP_QSTR_rx), WIRE(MP_QSTR_rts), WIRE(MP_QSTR_cts),
        WIRE(MP_QSTR_txbuf), WIRE(MP_QSTR_rxbuf), WIRE(MP_QSTR_invert), WIRE(MP_QSTR_flow),
    };
    mp_arg_val_t values[MP_ARRAY_SIZE(allowed)];
    mp_arg_parse_all(n_args - 1, args + 1, keywords, MP_ARRAY_SIZE(allowed), allowed, values);
    self->timeout = values[4].u_int;
    self->timeout_char = values[5].u_int;
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_KW(uart_init_obj, 1, uart_init);

static mp_obj_t uart_new(const mp_obj_type_t *type, size_t n_args, size_t n_kw, const mp_obj_t *args) {
    mp_arg_check_num(n_args, n_kw, 1, 5, true);
    mp_int_t channel = mp_obj_get_int(args[0]);
    if (channel < 1 || channel >= CHANNELS) {
        mp_raise_msg_varg(&mp_type_ValueError, MP_ERROR_TEXT("UART(%d) doesn't exist"), channel);
    }
    uart_t *self = mp_obj_malloc(uart_t, type);
    self->channel = channel;
    mp_call_method_self_n_kw(MP_OBJ_FROM_PTR(&uart_init_obj), MP_OBJ_FROM_PTR(self), n_args - 1, n_kw, args + 1);
    return MP_OBJ_FROM_PTR(self);
}

static mp_uint_t uart_read(mp_obj_t self_in, void *bytes, mp_uint_t size, int *error) {
    uart_t *self = MP_OBJ_TO_PTR(self_in);
    size_t count = receive(self->channel, bytes, size);
    uint32_t patience = count ? self->timeout_char : self->timeout;
    while (count < size && patience) {
        uint32_t start = mp_hal_ticks_ms(), waited;
        while (!waiting(self->channel) && (waited = mp_hal_ticks_ms() - start) < patience) {
            mp_event_wait_ms(patience - waited);
        }
        size_t more = receive(self->channel, (uint8_t *)bytes + count, size - count);
        count += more;
        patience = more ? self->timeout_char : 0;
    }
    if (size && !count) {
        *error = MP_EAGAIN;
        return MP_STREAM_ERROR;
    }
    return count;
}

static mp_uint_t uart_write(mp_obj_t self, const void *bytes, mp_uint_t size, int *error) {
    send(((uart_t *)MP_OBJ_TO_PTR(self))->channel, bytes, size);
    return size;
}

static mp_obj_t uart_any(mp_obj_t self) {
    return MP_OBJ_NEW_SMALL_INT(waiting(((uart_t *)MP_OBJ_TO_PTR(self))->channel));
}
static MP_DEFINE_CONST_FUN_OBJ_1(uart_any_obj, uart_any);

static mp_obj_t uart_txdone(mp_obj_t self) {
    return mp_const_true;
}
static MP_DEFINE_CONST_FUN_OBJ_1(uart_txdone_obj, uart_txdone);

static mp_uint_t uart_ioctl(mp_obj_t self, mp_uint_t request, uintptr_t flags, int *error) {
    if (request == MP_STREAM_POLL) {
        return flags & ((waiting(((uart_t *)MP_OBJ_TO_PTR(self))->channel) ? MP_STREAM_POLL_RD : 0) | MP_STREAM_POLL_WR);
    }
    if (request == MP_STREAM_FLUSH || request == MP_STREAM_CLOSE) {
        return 0;
    }
    *error = MP_EINVAL;
    return MP_STREAM_ERROR;
}

static const mp_rom_map_elem_t uart_table[] = {
    {MP_ROM_QSTR(MP_QSTR_init), MP_ROM_PTR(&uart_init_obj)},
    {MP_ROM_QSTR(MP_QSTR_deinit), MP_ROM_PTR(&mp_stream_close_obj)},
    {MP_ROM_QSTR(MP_QSTR_any), MP_ROM_PTR(&uart_any_obj)},
    {MP_ROM_QSTR(MP_QSTR_read), MP_ROM_PTR(&mp_stream_read_obj)},
    {MP_ROM_QSTR(MP_QSTR_readinto), MP_ROM_PTR(&mp_stream_readinto_obj)},
    {MP_ROM_QSTR(MP_QSTR_readline), MP_ROM_PTR(&mp_stream_unbuffered_readline_obj)},
    {MP_ROM_QSTR(MP_QSTR_write), MP_ROM_PTR(&mp_stream_write_obj)},
    {MP_ROM_QSTR(MP_QSTR_flush), MP_ROM_PTR(&mp_stream_flush_obj)},
    {MP_ROM_QSTR(MP_QSTR_txdone), MP_ROM_PTR(&uart_txdone_obj)},
};
static MP_DEFINE_CONST_DICT(uart_dict, uart_table);
static const mp_stream_p_t uart_stream = {.read = uart_read, .write = uart_write, .ioctl = uart_ioctl};
MP_DEFINE_CONST_OBJ_TYPE(
    board_uart_type, MP_QSTR_UART, MP_TYPE_FLAG_ITER_IS_STREAM,
    make_new, uart_new, protocol, &uart_stream, locals_dict, &uart_dict);
