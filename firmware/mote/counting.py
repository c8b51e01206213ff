"""From one record's scores to a counted verdict, and to evidence against its node."""

from mote.protocol import NO_LABEL, NO_NODE
from mote.viper import const, micropython, ptr8, ptr32

# What the caller must attend to.
RAISED = const(1)
UNSURE = const(2)
DRAWN = const(4)

# The places in `numbers`.
CLASSES = const(0)
NORMAL = const(1)
SUSPECT_MASK = const(2)
RECORDS = const(3)
MARGINS = const(4)
EVICTED = const(5)
UNTIL_DRAW = const(6)
COUNTS_AT = const(7)  # a count for each class, then a margin limit for each, then the suspects

# A suspect is two words: node, then verdicts this window << 16 | class << 8 | ALERTED | evidence.
ALERTED = const(128)
EVIDENCE = const(127)
_ONE_VERDICT = const(1 << 16)
_PROBES = const(4)

# An attack verdict adds 2 to 5 points of evidence, by its margin, and a normal one takes 1 away.
# So an alert needs two sure verdicts, and an honest node's odd mistake fades.
ALERT_AT = const(8)
MOST_EVIDENCE = const(16)


@micropython.viper
def count(numbers: ptr32, scores: ptr8, batch: ptr8, start: int) -> int:
    """Count the record at `start`. Return class << 16 | margin << 8 | what to attend to, or else 0."""
    classes = numbers[CLASSES]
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
    if node != NO_NODE and numbers[NORMAL] >= 0:
        # The node's own place if it has one nearby, else the one that says least.
        suspects = classes + classes + COUNTS_AT
        suspect = (node << 1 & numbers[SUSPECT_MASK]) + suspects
        index = 1
        while index < _PROBES and numbers[suspect] != node:
            other = (node + index << 1 & numbers[SUSPECT_MASK]) + suspects
            if numbers[other] == node or numbers[other + 1] & 255 < numbers[suspect + 1] & 255:
                suspect = other
            index += 1
        state = numbers[suspect + 1]
        if verdict != numbers[NORMAL]:
            if numbers[suspect] != node:
                if state >> 16 or state & ALERTED:
                    numbers[EVICTED] += 1
                numbers[suspect] = node
                state = 0
            evidence = (state & EVIDENCE) + 2 + (margin >> 6)
            if evidence > MOST_EVIDENCE:
                evidence = MOST_EVIDENCE
            if evidence >= ALERT_AT and not state & ALERTED:
                note = RAISED
                evidence |= ALERTED
            verdicts = (state & (0 - _ONE_VERDICT)) + _ONE_VERDICT
            numbers[suspect + 1] = verdicts | (verdict << 8) | (state & ALERTED) | evidence
        elif numbers[suspect] == node and state & EVIDENCE:
            numbers[suspect + 1] = state - 1 if state & EVIDENCE > 1 else state >> 8 << 8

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
