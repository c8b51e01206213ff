"""Finds faulty and lying sensors among a cluster's members. The host runs this same code on files."""

from array import array

from mote.anomaly_kernel import LAYOUT, judge
from mote.viper import const, micropython, ptr8, ptr32

FAULTS = ("", "spike", "step", "stuck", "drift")

_SATURATED = const(1 << 25)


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
        _unpack(self.channels[channel].readings, slot, words, index)

    def step(self) -> int:
        """End the epoch and judge all that were heard. Returns how many alerts opened."""
        opened = index = 0
        for channel in self.channels:
            channel.to_fixed_point()
            judge(channel.cells, channel.cluster, self.work, channel.verdicts)
            opened += _publish(
                channel.verdicts, self.scores, self.alarms, self.alerts, index, len(self.channels)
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

    def __init__(self, words, slots: int, neighbours: int, threshold: int, rate: int) -> None:
        _, pairs, header, place, _, _ = LAYOUT
        self.cells = tuple(words(pairs + 3 * neighbours + 1) for _ in range(slots))
        self.cluster = cluster = words(header + place * slots)
        cluster[0] = cluster[1] = threshold
        cluster[2] = rate
        self.verdicts = words(slots)
        # The channel's exponent, then each member's latest: exponent << 1 | is new, and signed mantissa.
        self.readings = words(1 + 2 * slots)

    def to_fixed_point(self) -> None:
        scaled, pairs, header, place, heard, _ = LAYOUT
        readings, slots = self.readings, len(self.cells)
        vote = _vote(readings, slots)
        if vote < 0:
            # Most readings have shrunk to a few bits, so what was learnt is too coarse to keep.
            readings[0] = 0
            for slot in range(slots):
                self.forget(slot)
        shift = 0
        while vote and _vote(readings, slots) > 0:
            readings[0] += 1
            shift = min(shift + 1, 30)
        if shift:
            for slot in range(slots):
                cell = self.cells[slot]
                for index in range(len(cell)):
                    if index < scaled or (index > pairs and (index - pairs) % 3):
                        cell[index] >>= shift
                for index in range(heard):
                    self.cluster[header + place * slot + index] >>= shift
        _convert(readings, slots, self.cluster, header, place, heard)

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
def _unpack(readings: ptr32, slot: int, words: ptr32, index: int):
    bits = words[index]
    exponent = bits >> 23 & 255
    if exponent < 255:
        mantissa = bits & 0x7FFFFF | 0x800000 if exponent else 0
        readings[2 * slot + 1] = exponent << 1 | 1
        readings[2 * slot + 2] = 0 - mantissa if bits >> 31 else mantissa


@micropython.viper
def _vote(readings: ptr32, slots: int) -> int:
    """1 if most members have outgrown the channel's scale, -1 if most are lost in it, else 0."""
    voters = above = below = 0
    while slots:
        slots -= 1
        exponent = readings[2 * slots + 1] >> 1
        if exponent:
            voters += 1
            if exponent > readings[0]:
                above += 2
            elif exponent + 15 < readings[0]:
                below += 2
    if above > voters:
        return 1
    return -1 if below > voters and voters > 1 else 0


@micropython.viper
def _convert(readings: ptr32, slots: int, cluster: ptr32, place: int, stride: int, heard: int):
    """Write each new reading to its place in the cluster. The majority's fill 21 bits."""
    at = 1
    while at < 2 * slots:
        tag = readings[at]
        cluster[place + heard] = tag & 1
        readings[at] = tag >> 1 << 1
        value = readings[at + 1] * 2
        shift = readings[0] + 4 - (tag >> 1)
        if shift < 0:
            value = _SATURATED if value > 0 else 0 - _SATURATED
        else:
            value >>= shift if shift < 31 else 31
        cluster[place] = value
        place += stride
        at += 2


@micropython.viper
def _publish(verdicts, scores: ptr32, alarms: ptr8, alerts: ptr8, index: int, stride: int) -> int:
    opened = 0
    for packed in verdicts:
        verdict = int(packed)
        alert = verdict >> 4 & 7
        if alert and not alerts[index]:
            opened += 1
        scores[index] = verdict >> 8
        alarms[index] = verdict & 7
        alerts[index] = alert
        index += stride
    return opened
