"""`network.WLAN` for a station: ESP-IDF's as ports/esp32/network_wlan.c drives it, and a Pico W's."""

IDLE, SEARCHING, JOINING, CONNECTED = range(4)
STAT_IDLE, STAT_CONNECTING, STAT_GOT_IP = 1000, 1001, 1010

_CHANNELS = 13
_DWELL_MS = 150  # ESP-IDF's 120, and the change of channel
_JOIN_MS = 1500  # from finding the access point to having an address
_BEACON_TIMEOUT_MS = 6000


class Station:
    """It searches the channels in turn, and a search that fails leaves it on the last."""

    def __init__(self, world):
        self.world, self.is_active, self.channel, self.login = world, False, 1, None
        self.dozes = True
        self.searches = 0
        self._enter(IDLE)

    def _enter(self, state):
        self.state, self.since = state, self.world.now
        self.searches += state == SEARCHING

    def _lose(self):
        self._enter(IDLE)

    def _sees_access_point(self):
        point = self.world.access_point
        return point.is_up and (point.channel, point.ssid, point.password) == (self.channel, *self.login)

    def run(self):
        elapsed = self.world.now - self.since
        if self.state == SEARCHING:
            self.channel = min(1 + elapsed // _DWELL_MS, _CHANNELS)
            if self._sees_access_point():
                self._enter(JOINING)
            elif elapsed >= _CHANNELS * _DWELL_MS:
                self._lose()
        elif self.state == JOINING and elapsed >= _JOIN_MS:
            self._enter(CONNECTED)
            self.dozes = True
        elif self.state == CONNECTED and self._sees_access_point():
            self.since = self.world.now
        elif self.state == CONNECTED and elapsed >= _BEACON_TIMEOUT_MS:
            self._lose()

    def is_online(self):
        return self.state == CONNECTED and self._sees_access_point()

    def active(self, is_active):
        self.is_active = is_active
        if not is_active:
            self.channel = 1
            self._enter(IDLE)

    def connect(self, ssid, key):
        if not self.is_active:
            raise OSError("Wifi Not Started")
        self.login = ssid, key
        self._enter(SEARCHING)

    def disconnect(self):
        self._enter(IDLE)

    def isconnected(self):
        return self.state == CONNECTED


class Cyw43Station(Station):
    has_power = False

    def active(self, is_active):
        super().active(is_active)
        self.has_power |= is_active

    def deinit(self):
        self.has_power = False


class Esp32Station(Station):
    PM_NONE = 0
    reconnects, tries = -1, 0  # for ever, unless it is told otherwise

    def _lose(self):
        self.tries += 1
        self._enter(SEARCHING if self.reconnects < 0 or self.tries <= self.reconnects else IDLE)

    def connect(self, ssid, key):
        if self.state != IDLE:
            raise OSError("Wifi Internal State Error")
        self.tries = 0
        super().connect(ssid, key)

    def status(self):
        return {IDLE: STAT_IDLE, CONNECTED: STAT_GOT_IP}.get(self.state, STAT_CONNECTING)

    def config(self, query=None, **settings):
        if query:
            return {"channel": self.channel}[query]
        if not settings.keys() <= {"channel", "pm", "reconnects"}:
            raise ValueError("unknown config param")
        if "channel" in settings:
            if not self.is_active:
                raise OSError("Wifi Not Started")
            if self.state != IDLE or not 1 <= settings["channel"] <= _CHANNELS:
                raise RuntimeError("Wifi Unknown Error 0xffffffff")
            self.channel = settings["channel"]
        if self.state in (SEARCHING, JOINING):
            raise OSError("Wifi Internal State Error")
        self.reconnects = settings.get("reconnects", self.reconnects)
        if "pm" in settings:
            self.dozes = settings["pm"] != self.PM_NONE
        return None
