"""Integer code that any program may call, for what some processors have no instruction for."""

_COMMON = """
def floor_divide(dividend: int, divisor: int) -> int:
    if divisor < 0:
        dividend = -dividend
        divisor = -divisor
    sign = dividend >> 31
    return quotient(dividend ^ sign, divisor) ^ sign

def quotient(dividend: int, divisor: int) -> int:
    result = 0
    bit = 1
    while divisor <= dividend >> 1:
        divisor <<= 1
        bit <<= 1
    while True:
        if dividend >= divisor:
            dividend -= divisor
            result += bit
        divisor >>= 1
        bit >>= 1
        if not bit:
            return result
"""
_WITH_HIGH_WORD = """
def high_multiply(first: int, second: int) -> int:
    return (high_word(first, second) << 1) + ((first * second >> 30 & 3) + 1 >> 1)
"""
# In halves of 16 bits. `middle` may pass 2**31, but not 2**32.
_BY_HALVES = """
def high_multiply(first: int, second: int) -> int:
    low = first & 65535
    first >>= 16
    other_low = second & 65535
    second >>= 16
    middle = (low * other_low >> 16 & 65535) + low * second
    other_low *= first
    middle += other_low & 65535
    return (first * second + (other_low >> 16) << 1) + ((middle >> 14 & 262143) + 1 >> 1)
"""


def library(has_high_word: bool) -> str:
    return _COMMON + (_WITH_HIGH_WORD if has_high_word else _BY_HALVES)
