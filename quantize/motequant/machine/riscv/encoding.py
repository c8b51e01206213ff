"""The bytes of the RV32IMC instructions that we use. Each takes its two-byte form where it has one."""

import re

REGISTERS = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{number}" for number in range(8)),
    *(f"s{number}" for number in range(2, 12)),
    *("t3", "t4", "t5", "t6"),
)
# The three and the seven bits that choose the function.
OF_REGISTERS = {
    "add": (0, 0), "sub": (0, 32), "sll": (1, 0), "xor": (4, 0), "srl": (5, 0), "sra": (5, 32), "or": (6, 0),
    "and": (7, 0), "mul": (0, 1), "mulh": (1, 1), "divu": (5, 1),
}  # fmt: skip
LOADS = {"lb": 0, "lh": 1, "lw": 2, "lbu": 4, "lhu": 5}
STORES = {"sb": 0, "sh": 1, "sw": 2}
BRANCHES = {"beq": 0, "bne": 1, "blt": 4, "bge": 5}
_SHORT_LOGIC = ("sub", "xor", "or", "and")
_NEAR = range(8, 16)  # the registers that fit three bits
_TINY = range(-32, 32)


def _scatter(number: int, layout: str) -> int:
    """`layout` lists the bits of `number` that fill an instruction, from its top down. A dot is another field's."""
    bits = 0
    for place in layout.split():
        bits = bits << len(place) if place[0] == "." else bits << 1 | number >> int(place) & 1
    return bits


def _parse(line: str) -> tuple[str, list[int]]:
    mnemonic, *words = re.findall(r"[-\w.<>]+", line)
    known = [word for word in words if word[-1] not in "<>"]
    return mnemonic, [REGISTERS.index(word) if word in REGISTERS else int(word) for word in known]


def encode(line: str) -> bytes:
    mnemonic, operands = _parse(line)
    if short := _short(mnemonic, operands):
        return short.to_bytes(2, "little")
    match mnemonic, operands:
        case "lui", [target, number]:
            word = number << 12 | target << 7 | 0x37
        case _, [target, offset, base] if mnemonic in LOADS and -2048 <= offset < 2048:
            word = offset % 4096 << 20 | base << 15 | LOADS[mnemonic] << 12 | target << 7 | 0x03
        case _, [value, offset, base] if mnemonic in STORES and -2048 <= offset < 2048:
            word = offset % 4096 >> 5 << 25 | value << 20 | base << 15 | STORES[mnemonic] << 12
            word |= offset % 32 << 7 | 0x23
        case _, [target, left, right] if mnemonic in OF_REGISTERS:
            three, seven = OF_REGISTERS[mnemonic]
            word = seven << 25 | right << 20 | left << 15 | three << 12 | target << 7 | 0x33
        case _, [target, left, number] if mnemonic[:-1] in OF_REGISTERS and -2048 <= number < 2048:
            three, seven = OF_REGISTERS[mnemonic[:-1]]
            word = seven << 25 | number % 4096 << 20 | left << 15 | three << 12 | target << 7 | 0x13
        case _:
            raise ValueError(f"RV32IMC has no instruction `{line}`")
    return word.to_bytes(4, "little")


def _short(mnemonic: str, operands: list[int]) -> int | None:
    if mnemonic in ("add", "xor", "or", "and") and operands[0] == operands[2]:
        operands = [operands[0], operands[2], operands[1]]
    match mnemonic, operands:
        case "jr", [address]:
            return 0x8002 | address << 7
        case "mv", [target, source]:
            return 0x8002 | target << 7 | source << 2
        case "add", [target, left, right] if target == left and right:
            return 0x9002 | target << 7 | right << 2
        case "addi" | "slli", [target, left, number] if number in _TINY and (left == target or not left):
            kind = 0x0002 if mnemonic == "slli" else 0x0001 if left else 0x4001
            return kind | target << 7 | _scatter(number, "5 ..... 4 3 2 1 0 ..")
        case "srli" | "srai" | "andi", [target, left, number] if target == left in _NEAR and number in _TINY:
            kind = ("srli", "srai", "andi").index(mnemonic)
            return 0x8001 | kind << 10 | target - 8 << 7 | _scatter(number, "5 ..... 4 3 2 1 0 ..")
        case _, [target, left, right] if (
            mnemonic in _SHORT_LOGIC and target == left in _NEAR and right in _NEAR
        ):
            return 0x8C01 | target - 8 << 7 | _SHORT_LOGIC.index(mnemonic) << 5 | right - 8 << 2
        case "lw", [target, offset, 2] if offset in range(0, 256, 4):
            return 0x4002 | target << 7 | _scatter(offset, "5 ..... 4 3 2 7 6 ..")
        case "sw", [value, offset, 2] if offset in range(0, 256, 4):
            return 0xC002 | _scatter(offset, "5 4 3 2 7 6 .......") | value << 2
        case "lw" | "sw", [value, offset, base] if (
            value in _NEAR and base in _NEAR and offset in range(0, 128, 4)
        ):
            kind = 0x4000 if mnemonic == "lw" else 0xC000
            return kind | _scatter(offset, "5 4 3 ... 2 6 .....") | base - 8 << 7 | value - 8 << 2
    return None


def encode_jump(line: str, here: int, there: int, least: int) -> bytes:
    (mnemonic, operands), distance = _parse(line), there - here
    if mnemonic in ("j", "jal"):
        if least <= 2 and -2048 <= distance < 2048:
            kind = 0xA001 if mnemonic == "j" else 0x2001
            return (kind | _scatter(distance, "11 4 9 8 10 6 7 3 2 1 5 ..")).to_bytes(2, "little")
        return _far_jump(distance, mnemonic == "jal")
    (left, right), kind = operands, BRANCHES[mnemonic]
    if least <= 2 and kind < 2 and left in _NEAR and not right and -256 <= distance < 256:
        word = 0xC001 | kind << 13 | left - 8 << 7 | _scatter(distance, "8 4 3 ... 7 6 2 1 5 ..")
        return word.to_bytes(2, "little")
    if least <= 4 and -4096 <= distance < 4096:
        return _branch(kind, left, right, distance)
    # Out of reach, so the opposite condition hops over a jump.
    return _branch(kind ^ 1, left, right, 8) + _far_jump(distance - 4, False)


def _branch(kind: int, left: int, right: int, distance: int) -> bytes:
    word = _scatter(distance, "12 10 9 8 7 6 5 ............. 4 3 2 1 11 .......")
    return (word | right << 20 | left << 15 | kind << 12 | 0x63).to_bytes(4, "little")


def _far_jump(distance: int, links: bool) -> bytes:
    word = _scatter(distance, "20 10 9 8 7 6 5 4 3 2 1 11 19 18 17 16 15 14 13 12 ............")
    return (word | links << 7 | 0x6F).to_bytes(4, "little")
