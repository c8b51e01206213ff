"""An ESP32 and a Pico W: their `machine`, and which radios they have."""

from types import SimpleNamespace

from standins.espnow import EspNow
from standins.sockets import socket_module
from standins.wifi import STAT_IDLE, Cyw43Station, Esp32Station
from standins.world import Board, Reset, Wait


class _Chip(Board):
    misses = overflows = 0  # frames that came on another channel or while it dozed, and to a full buffer

    def run_hardware(self):
        self.station.run()

    def feed(self):
        self.fed_at = self.world.now

    def start_watchdog(self, timeout):
        self.watchdog_ms = timeout
        self.feed()
        return SimpleNamespace(feed=self.feed)

    def restart(self):
        raise Reset("reset")

    def _machine(self, **more):
        return SimpleNamespace(
            WDT=self.start_watchdog, reset=self.restart, reset_cause=lambda: self.CAUSES[self.cause], **more
        )


class Esp32(_Chip):
    MACHINE = "Generic ESP32 module with ESP32"
    RESET_NUMBERS = {"PWRON_RESET": 1, "HARD_RESET": 2, "WDT_RESET": 3, "DEEPSLEEP_RESET": 4, "SOFT_RESET": 5}
    CAUSES = {"power": 1, "reset": 2, "watchdog": 3, "sleep": 4, "soft": 5}
    kept = b""

    @property
    def mac(self):
        return b"\x24\x0a\xc4\0\0" + bytes((self.world.boards.index(self),))

    def start_hardware(self):
        self.station, self.espnow = Esp32Station(self.world), EspNow(self)

    def modules(self):
        self.espnow = EspNow(self)  # a soft reset ends that too
        rtc = SimpleNamespace(memory=self.memory)
        return {
            "machine": self._machine(deepsleep=self.deepsleep, RTC=lambda: rtc),
            "network": SimpleNamespace(STA_IF=0, STAT_IDLE=STAT_IDLE, WLAN=lambda interface: self.station),
            "espnow": SimpleNamespace(ESPNow=lambda: self.espnow),
            "socket": socket_module(self, datagrams=6),
        }

    def memory(self, data=None):
        self.kept = self.kept if data is None else data
        return self.kept

    def deepsleep(self, milliseconds):
        assert not self.station.is_active, "Wi-Fi must be off before a sleep, or it may not start afterwards"
        raise Reset("sleep", milliseconds)


class PicoW(_Chip):
    """As of MicroPython 1.25."""

    MACHINE = "Raspberry Pi Pico W with RP2040"
    RESET_NUMBERS = {"PWRON_RESET": 1, "WDT_RESET": 3}
    CAUSES = {"power": 1, "reset": 3, "watchdog": 3}
    _CONTROL, _SCRATCH_4, _ENABLE = 0x40058000, 0x4005801C, 1 << 30
    _LWIP_TICK_MS = 64

    def start_hardware(self):
        self.station = Cyw43Station(self.world)

    def modules(self):
        registers = SimpleNamespace(read=self.read_register, write=self.write_register)
        sleeps = {"lightsleep": self.lightsleep, "deepsleep": self.deepsleep}
        return {
            "machine": self._machine(mem32=registers, RTC=SimpleNamespace, **sleeps),
            "network": SimpleNamespace(STA_IF=0, WLAN=lambda interface: self.station),
            "socket": socket_module(self, datagrams=1),
        }

    def start_watchdog(self, timeout):
        if timeout > 8388:
            raise ValueError("timeout exceeds 8388")
        return super().start_watchdog(timeout)

    def read_register(self, address):
        return {
            self._CONTROL: self._ENABLE * bool(self.watchdog_ms),
            self._SCRATCH_4: 0x6AB73121 * (self.cause == "watchdog" or bool(self.watchdog_ms)),
        }[address]

    def write_register(self, address, value):
        assert address == self._CONTROL
        self.watchdog_ms *= bool(value & self._ENABLE)

    def lightsleep(self, milliseconds):
        if milliseconds >= 2**32 // 1000:
            raise ValueError("sleep too long")
        assert not self.station.has_power, "the radio would drain the battery"
        return Wait(min(milliseconds, self._LWIP_TICK_MS))

    def deepsleep(self, milliseconds):
        raise Reset("reset", self.lightsleep(milliseconds).milliseconds)
