"""From one record's scores to a counted verdict, and to evidence against its node."""

from mote.protocol import NO_LABEL, NO_NODE
from mote.viper import const, micropython, ptr8, ptr32

# What the caller must attend to.
RAISED = const(1)
UNSURE = const(2)
DRAWN = const(4)

# The places in `numbers`.
_CLASSES = const(0)
_NORMAL = const(1)
_SLOT_MASK = const(2)
RECORDS = const(3)
MARGINS = const(4)
EVICTED = const(5)
UNTIL_DRAW = const(6)
COUNTS_AT = const(7)  # a count for each class, then a margin limit for each, then the suspects

# A suspect is two words: node, then verdicts this window << 16 | class << 8 | ALERTED | evidence.
ALERTED = const(128)
_PROBES = const(4)

# An attack verdict adds 2 to 5 points of evidence, by its margin, and a normal one takes 1 away.
# So an alert needs two sure verdicts, and an honest node's odd mistake fades.
_ALERT_AT = const(8)
_MOST_EVIDENCE = const(16)


@micropython.viper
def count(numbers: ptr32, scores: ptr8, batch: ptr8, start: int) -> int:
    """Count the record at `start`. Return class << 16 | margin << 8 | what to attend to, or else 0."""
    classes = numbers[_CLASSES]
    best = scores[0] ^ 128  # int8, moved to 0..255
    second = 0
    verdict = 0
    index = 1
    while index < classes:
        score = scores[index] ^ 128
        if score > best:
            second = best
            best = score
            verdict = index
        elif score > second:
            second = score
        index += 1
    margin = best - second
    numbers[RECORDS] += 1
    numbers[MARGINS] += margin
    numbers[verdict + COUNTS_AT] += 1

    note = 0
    node = batch[start] | batch[start + 1] << 8 | batch[start + 2] << 16
    if node != NO_NODE and numbers[_NORMAL] >= 0:
        # The node's own slot if it has one nearby, else the one that says least.
        suspects = classes + classes + COUNTS_AT
        slot = (node << 1 & numbers[_SLOT_MASK]) + suspects
        index = 1
        while index < _PROBES and numbers[slot] != node:
            other = (node + index << 1 & numbers[_SLOT_MASK]) + suspects
            if numbers[other] == node or numbers[other + 1] & 255 < numbers[slot + 1] & 255:
                slot = other
            index += 1
        state = numbers[slot + 1]
        if verdict != numbers[_NORMAL]:
            if numbers[slot] != node:
                if state >> 16 or state & ALERTED:
                    numbers[EVICTED] += 1
                numbers[slot] = node
                state = 0
            evidence = (state & 127) + 2 + (margin >> 6)
            if evidence > _MOST_EVIDENCE:
                evidence = _MOST_EVIDENCE
            if evidence >= _ALERT_AT and not state & ALERTED:
                note = RAISED
                evidence |= ALERTED
            numbers[slot + 1] = (state >> 16) + 1 << 16 | verdict << 8 | state & ALERTED | evidence
        elif numbers[slot] == node and state & 127:
            numbers[slot + 1] = state - 1 if state & 127 > 1 else state >> 8 << 8

    # Active online sampling: by the true class where it is known, else by the verdict.
    if batch[start + 3] != NO_LABEL and batch[start + 3] != verdict:
        margin = 0
        note |= UNSURE
    if margin < numbers[classes + verdict + COUNTS_AT]:
        note |= UNSURE
    numbers[UNTIL_DRAW] -= 1
    if numbers[UNTIL_DRAW] == 0:
        note |= DRAWN
    return verdict << 16 | margin << 8 | note if note else 0
