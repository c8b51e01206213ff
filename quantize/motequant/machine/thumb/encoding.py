"""The bytes of a Thumb instruction: one of `forms`, a branch, or `li`, which loads any number.

After `it`, an instruction is spelt without its condition.
"""

import re
import struct
from collections import defaultdict
from functools import cache

from motequant.machine.thumb.forms import CONDITIONS, FORMS, REGISTERS, InstructionSet

Halfwords = tuple[int, ...]
FIELD = re.compile(r"\{(\w)(?:\*(\d)|\+(\w+))?\}")


def encode(line: str, isa: InstructionSet) -> bytes:
    return _packed(_statement(line, isa))


def encode_jump(line: str, here: int, there: int, least: int) -> bytes:
    return _packed(_jump(line, there - here, least // 2))


def _packed(words: Halfwords) -> bytes:
    return struct.pack(f"<{len(words)}H", *words)


def _statement(line: str, isa: InstructionSet) -> Halfwords:
    mnemonic, _, operands = line.partition(" ")
    if mnemonic == "li":
        register, number = operands.split(", #")
        return _load(register, int(number) % 2**32, isa)
    for pattern, fields, bits in _forms(isa).get(mnemonic, ()):
        if match := pattern.fullmatch(line):
            values = {
                field[0]: _value(text, *field) for field, text in zip(fields, match.groups(), strict=True)
            }
            if "I" in bits:
                values["I"], values["i"] = divmod(values["i"], 4096)
            if words := _fill(bits, values):
                return words
    raise ValueError(f"{isa.name} has no instruction `{line}`")


@cache
def _forms(isa: InstructionSet) -> dict[str, list[tuple[re.Pattern[str], list[tuple[str, str, str]], str]]]:
    wanted = {"i": r"(\d+)", "c": r"(\w\w)", "L": r"\{(.+)\}"}
    forms = defaultdict(list)
    for spelling, bits in FORMS[isa]:
        fields = FIELD.findall(spelling)
        texts = [re.escape(text) for text in FIELD.split(spelling)[::4]]
        holes = [wanted.get(letter, r"(r\d+|sp|lr|pc)") for letter, _, _ in fields]
        pattern = "".join(text + hole for text, hole in zip(texts, [*holes, ""], strict=True))
        forms[spelling.split()[0]].append((re.compile(pattern), fields, bits))
    return forms


def _value(text: str, letter: str, unit: str, implied: str) -> int:
    """What goes in a field, or -1 if this form cannot say it."""
    if letter == "i":
        quotient, remainder = divmod(int(text), int(unit or 1))
        return -1 if remainder else quotient
    if letter == "L":
        mask = sum(1 << REGISTERS.index(name) for name in text.split(", "))
        return mask ^ (1 << REGISTERS.index(implied) if implied else 0)
    return (CONDITIONS if letter == "c" else REGISTERS).index(text)


def _fill(bits: str, values: dict[str, int]) -> Halfwords:
    """Empty if a value does not fit its field."""
    for letter, value in values.items():
        width = bits.count(letter)
        if not 0 <= value < 1 << width:
            return ()
        for digit in f"{value:0{width}b}":
            bits = bits.replace(letter, digit, 1)
    return tuple(int(half, 2) for half in bits.split())


def _sequence(lines: list[str], isa: InstructionSet) -> Halfwords:
    return tuple(word for line in lines for word in _statement(line, isa))


def _load(register: str, number: int, isa: InstructionSet) -> Halfwords:
    if isa > InstructionSet.V6M:
        top = [f"movt {register}, #{number >> 16}"] if number >> 16 else []
        return _sequence([f"movw {register}, #{number & 0xFFFF}", *top], isa)
    zeros = (number & -number).bit_length() - 1
    if number < 256:
        return _statement(f"movs {register}, #{number}", isa)
    if zeros >= 8 or number >> zeros < 256:
        return _load(register, number >> zeros, isa) + _statement(
            f"lsls {register}, {register}, #{zeros}", isa
        )
    return _load(register, number & ~255, isa) + _statement(f"adds {register}, #{number & 255}", isa)


def _jump(line: str, distance: int, least: int) -> Halfwords:
    """At least `least` halfwords are already set aside. The program counter reads four bytes on."""
    mnemonic, *operands = line.replace(",", "").split()
    halves = (distance - 4) // 2
    # Only an outer loop is ever too long for a plain branch, and there lr holds nothing.
    if mnemonic == "bl" or (mnemonic == "b" and (least > 1 or not -1024 <= halves < 1024)):
        sign, high, low = halves >> 23 & 1, halves >> 22 & 1, halves >> 21 & 1
        fields = {"s": sign, "j": high ^ sign ^ 1, "k": low ^ sign ^ 1, "i": halves % 2**21}
        return _fill("11110siiiiiiiiii 11j1kiiiiiiiiiii", fields)
    if mnemonic == "b":
        return (0xE000 | halves % 2048,)
    if mnemonic in ("cbz", "cbnz"):
        fields = {"z": int(mnemonic == "cbnz"), "n": REGISTERS.index(operands[0]), "i": max(halves, 0)}
        if words := _fill("1011z0i1iiiiinnn", fields):
            return words
        raise ValueError(f"`{line}` cannot reach {distance} bytes")
    condition = CONDITIONS.index(mnemonic[1:])
    if -128 <= halves < 128 and least < 2:
        return (0xD000 | condition << 8 | halves % 256,)
    # Out of reach, so the opposite condition hops over a plain branch.
    far = _jump("b far", distance - 2, least - 1)
    return (0xD000 | (condition ^ 1) << 8 | len(far) - 1, *far)
