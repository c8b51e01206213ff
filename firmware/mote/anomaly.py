"""Finds faulty and lying sensors among a cluster's members. The host runs this same code on files."""

# ruff: noqa: SIM113  (enumerate allocates on a board)

from array import array

from mote.anomaly_kernel import LAYOUT, judge, learn_pairs, show
from mote.anomaly_scale import convert, unpack, vote
from mote.viper import micropython, ptr8, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FAULTS = ("", "spike", "step", "stuck", "drift")


class Detector:
    """Members are known by slot. Results are indexed by `slot * channels + channel`.

    `threshold` and `rate` come from `motewatch.anomalies.board_settings`. Nothing is allocated after
    construction, and `state` holds every buffer that learning changes.
    """

    def __init__(self, slots: int, channels: int, threshold: int, rate: int, neighbours: int = 12) -> None:
        neighbours = max(0, min(neighbours, slots - 1))
        self.channels = tuple(
            _Channel(self.words, slots, neighbours, threshold, rate) for _ in range(channels)
        )
        self._readings = tuple(channel.readings for channel in self.channels)
        self.work = self.words(LAYOUT[5] + 2 * neighbours)
        self.scores = self.words(slots * channels)  # over 256 is an alarm, and -1 is no verdict
        self.alarms = bytearray(slots * channels)  # indices into FAULTS
        self.alerts = bytearray(slots * channels)
        self.state = sum(((part.readings, part.cluster) + part.cells for part in self.channels), ())
        for slot in range(slots):
            first = max(0, min(slot - neighbours // 2, slots - 1 - neighbours))
            self.set_neighbours(
                slot, [other for other in range(first, first + neighbours + 1) if other != slot]
            )

    @staticmethod
    def words(count: int) -> array:
        return array("i", bytes(4 * count))

    def set_neighbours(self, slot: int, others: "list[int]") -> None:
        """Compare `slot` with these, not with the slots nearest in number. At most `neighbours` of them."""
        _, pairs, header, place, _, _ = LAYOUT
        for channel in self.channels:
            cell = channel.cells[slot]
            for index in range(pairs, len(cell)):
                cell[index] = 0
            for index, other in enumerate(others):
                cell[pairs + 3 * index] = header + place * other

    def put(self, slot: int, channel: int, words: array, index: int) -> None:
        """Take the float32 whose bits are `words[index]` for the open epoch. A later one replaces it."""
        unpack(self._readings[channel], slot, words, index)

    def step(self) -> int:
        """End the epoch and judge all that were heard. Returns how many alerts opened."""
        opened = index = 0
        for channel in self.channels:
            channel.judge(self.work)
            opened += _publish(
                channel.values,
                len(channel.cells),
                self.scores,
                self.alarms,
                self.alerts,
                index,
                len(self.channels),
            )
            index += 1
        return opened

    def forget(self, slot: int) -> None:
        """The member has left, or has been repaired: its slot is commissioned afresh."""
        for channel in self.channels:
            channel.readings[2 * slot + 1] = 0
            channel.forget(slot)


class _Channel:
    """One quantity. Its fixed-point scale follows the majority, so no unit is assumed and no liar sets it."""

    def __init__(
        self, words: "Callable[[int], array]", slots: int, neighbours: int, threshold: int, rate: int
    ) -> None:
        _, pairs, header, place, _, _ = LAYOUT
        self.cells = tuple(words(pairs + 3 * neighbours + 1) for _ in range(slots))
        self.cluster = cluster = words(header + place * slots)
        cluster[0] = cluster[1] = threshold
        cluster[2] = rate
        self.values = words(slots)  # an epoch's readings in fixed point, and then its verdicts
        self.readings = words(1 + 2 * slots)

    def judge(self, work: array) -> None:
        slots = len(self.cells)
        if vote(self.readings, slots):
            self._rescale(slots)
        convert(self.readings, slots, self.values)
        _judge_all(self.cells, self.cluster, self.values, work)

    def _rescale(self, slots: int) -> None:
        scaled, pairs, header, place, heard, _ = LAYOUT
        if vote(self.readings, slots) < 0:
            # Most readings have shrunk to a few bits, so what was learnt is too coarse to keep.
            self.readings[0] = 0
            for slot in range(slots):
                self.forget(slot)
        shift = 0
        while vote(self.readings, slots) > 0:
            self.readings[0] += 1
            shift = min(shift + 1, 30)
        for slot in range(slots):
            cell = self.cells[slot]
            for index in range(len(cell)):
                if index < scaled or (index > pairs and (index - pairs) % 3):
                    cell[index] >>= shift
            for index in range(heard):
                self.cluster[header + place * slot + index] >>= shift

    def forget(self, slot: int) -> None:
        _, pairs, header, place, _, _ = LAYOUT
        header += place * slot
        for index in range(place):
            self.cluster[header + index] = 0
        own = self.cells[slot]
        for index in range(pairs):
            own[index] = 0
        for cell in self.cells:
            for index in range(pairs, len(own) - 1, 3):
                if cell is own or cell[index] == header:
                    cell[index + 1] = cell[index + 2] = 0


@micropython.viper
def _judge_all(cells: object, cluster: object, values: ptr32, work: object) -> None:
    slot = 0
    for cell in cells:  # type: ignore[attr-defined]
        show(cell, cluster, slot, values[slot])
        slot += 1
    slot = 0
    for cell in cells:  # type: ignore[attr-defined]
        values[slot] = int(judge(cell, cluster, slot, work))
        slot += 1
    slot = 0
    for cell in cells:  # type: ignore[attr-defined]
        learn_pairs(cell, cluster, slot)
        slot += 1


@micropython.viper
def _publish(
    verdicts: ptr32, slots: int, scores: ptr32, alarms: ptr8, alerts: ptr8, index: int, stride: int
) -> int:
    opened = 0
    slot = 0
    while slot < slots:
        verdict = verdicts[slot]
        alert = verdict >> 4 & 7
        if alert and not alerts[index]:
            opened += 1
        scores[index] = verdict >> 8
        alarms[index] = verdict & 7
        alerts[index] = alert
        index += stride
        slot += 1
    return opened
