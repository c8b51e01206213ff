"""From float32 bits to fixed point, at a scale that follows the majority of a channel's members.

`readings` holds the channel's exponent, then two words for each member's latest reading:
exponent << 1 | whether it is new, and its signed mantissa.
"""

from mote.viper import const, micropython, ptr32

_SATURATED = const(1 << 25)
_UNHEARD = const(1 << 29)


@micropython.viper
def unpack(readings: ptr32, member: int, words: ptr32, index: int) -> None:
    bits = words[index]
    exponent = bits >> 23 & 255
    if exponent < 255:
        mantissa = bits & 0x7FFFFF | 0x800000 if exponent else 0
        readings[2 * member + 1] = exponent << 1 | 1
        readings[2 * member + 2] = 0 - mantissa if bits >> 31 else mantissa


@micropython.viper
def vote(readings: ptr32, members: int) -> int:
    """1 if most members have outgrown the channel's scale, -1 if most are lost in it, else 0."""
    voters = above = below = 0
    while members:
        members -= 1
        exponent = readings[2 * members + 1] >> 1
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
def convert(readings: ptr32, members: int, values: ptr32) -> None:
    """Take out the new readings. The majority's fill 21 bits, which leaves room for 16 times as much."""
    while members:
        members -= 1
        tag = readings[2 * members + 1]
        readings[2 * members + 1] = tag >> 1 << 1
        value = readings[2 * members + 2] * 2
        shift = readings[0] + 4 - (tag >> 1)
        if not tag & 1:
            value = _UNHEARD
        elif shift < 0:
            value = _SATURATED if value > 0 else 0 - _SATURATED
        else:
            value >>= shift if shift < 31 else 31
        values[members] = value
