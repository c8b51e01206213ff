"""The sink's time. It watches the wall clock against the monotonic one, and so sees it being set."""

import logging
import time
from typing import NamedTuple

from motewatch.site import Site, dates

log = logging.getLogger(__name__)

_STEP = 5  # seconds; less is NTP's ordinary steering
_NOTE_EVERY = 60
# A clock that is set so soon after the sink started had not been set yet, as on a computer with no battery.
_YOUNG = 2 * 86400
_YEAR = 366 * 86400
_EARLIEST = 1577836800  # 2020: no sink ran before


class _State(NamedTuple):
    span: dates.Span | None
    base: float  # the date, less `steady`
    began: float  # the span
    noted: float  # when running time was last stored


def steady() -> float:
    """Monotonic seconds that go on while the computer sleeps."""
    for asleep_too, awake in (("CLOCK_BOOTTIME", "CLOCK_MONOTONIC"), ("CLOCK_MONOTONIC", "CLOCK_UPTIME_RAW")):
        if hasattr(time, asleep_too) and hasattr(time, awake):  # Linux, and macOS
            slept = time.clock_gettime(getattr(time, asleep_too)) - time.clock_gettime(getattr(time, awake))
            return time.monotonic() + slept
    return time.monotonic()


class Clock:
    """For the thread that stores. Call `check` at the start of each transaction, and `commit` after it."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._state = self._pending = _State(None, time.time() - steady(), steady(), steady())

    @property
    def span(self) -> dates.Span:
        assert self._pending.span
        return self._pending.span

    def date(self, moment: float) -> float:
        """Of a reading of `steady`."""
        return self._pending.base + moment

    def is_due(self) -> bool:
        moment = steady()
        return (
            moment - self._state.noted >= _NOTE_EVERY or abs(time.time() - moment - self._state.base) > _STEP
        )

    def check(self) -> None:
        (span, base, began, noted), moment, now = self._state, steady(), time.time()
        step, is_new_clock = now - moment - base, span is None
        if span and abs(step) > _STEP:
            log.warning("The clock was set %s by %.0f s.", "forward" if step > 0 else "back", abs(step))
            is_credible = now > _EARLIEST and (step < _YEAR or now - step < _EARLIEST)
            if is_credible and moment - began < _YOUNG:
                span.shift(step, now - step)
            else:
                span.doubt(step, now - step)
                is_new_clock = True
        if is_new_clock or not span:
            span, began = dates.Span(self.site, span), moment
        if is_new_clock or moment - noted >= _NOTE_EVERY:
            dates.note_running(self.site, moment - noted, now, is_new_clock)
            noted = moment
            if moment - began >= _YOUNG:
                span.forget()
        self._pending = _State(span, now - moment, began, noted)

    def commit(self) -> None:
        self._state = self._pending
