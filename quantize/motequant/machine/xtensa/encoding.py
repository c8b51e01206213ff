"""The bytes of the Xtensa instructions that we use. Each takes its two-byte form where it has one.

From the lowest up, an instruction's first four groups of four bits are its kind and the fields t, s and r.
"""

# The top byte of those that take three registers.
OF_REGISTERS = {
    "and": 0x10, "or": 0x20, "xor": 0x30, "add": 0x80, "sub": 0xC0, "mull": 0x82, "quou": 0xC2, "min": 0x43,
    "max": 0x53,
}  # fmt: skip
# The field r, and the unit of the offset.
ACCESSES = {
    "l8ui": (0, 1), "l16ui": (1, 2), "l16si": (9, 2), "l32i": (2, 4), "s8i": (4, 1), "s16i": (5, 2), "s32i": (6, 4),
}  # fmt: skip
CONDITIONS = ("eq", "ne", "lt", "ge")  # in pairs of opposites
BRANCH_NUMBERS = (-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256)
_BETWEEN_REGISTERS = (1, 9, 2, 10)  # the field r, by condition


def _parse(line: str) -> tuple[str, list[int]]:
    mnemonic, *words = line.replace(",", "").split()
    return mnemonic, [int(word.removeprefix("a")) for word in words if word[-1] not in "<>"]


def _fields(kind: int, t: int = 0, s: int = 0, r: int = 0, top: int | None = None) -> bytes:
    short = bytes((t << 4 | kind, r << 4 | s))
    return short if top is None else short + bytes((top,))


def encode(line: str) -> bytes:
    mnemonic, operands = _parse(line)
    return _short(mnemonic, operands) or _long(mnemonic, operands, line)


def _short(mnemonic: str, operands: list[int]) -> bytes | None:
    match mnemonic, operands:
        case "l32i" | "s32i", [value, base, offset] if offset < 64:
            return _fields(8 if mnemonic == "l32i" else 9, value, base, offset // 4)
        case "add", [target, left, right]:
            return _fields(10, right, left, target)
        case "addi", [target, left, number] if number == -1 or 0 < number < 16:
            return _fields(11, max(number, 0), left, target)
        case "movi", [target, number] if -32 <= number < 96:
            return _fields(12, number >> 4 & 7, target, number & 15)
        case "mov", [target, source]:
            return _fields(13, target, source)
        case "jx", [0]:  # ret.n
            return _fields(13, 0, 0, 15)
        case "retw", []:
            return _fields(13, 1, 0, 15)
    return None


def _long(mnemonic: str, operands: list[int], line: str) -> bytes:
    match mnemonic, operands:
        case _, [target, left, right] if mnemonic in OF_REGISTERS:
            return _fields(0, right, left, target, OF_REGISTERS[mnemonic])
        case _, [value, base, offset] if mnemonic in ACCESSES:
            return _fields(2, value, base, ACCESSES[mnemonic][0], offset // ACCESSES[mnemonic][1])
        case "movi", [target, number]:
            return _fields(2, target, number >> 8 & 15, 10, number & 255)
        case "addi", [target, left, number]:
            return _fields(2, target, left, 12, number & 255)
        case "addmi", [target, left, number]:
            return _fields(2, target, left, 13, number >> 8 & 255)
        case "neg", [target, source]:
            return _fields(0, source, 0, target, 0x60)
        case "sext", [target, source, bit]:
            return _fields(0, bit - 7, source, target, 0x23)
        case "extui", [target, source, shift, width]:
            return _fields(0, source, shift & 15, target, width - 1 << 4 | 4 | shift >> 4)
        case "slli", [target, source, places]:
            return _fields(0, -places & 15, source, target, 32 - places & 16 | 1)
        case "srai", [target, source, places]:
            return _fields(0, source, places & 15, target, 0x21 | places & 16)
        case "srli", [target, source, places]:
            return _fields(0, source, places, target, 0x41)
        case "ssr" | "ssl", [places]:
            return _fields(0, 0, places, mnemonic == "ssl", 0x40)
        case "sll", [target, source]:
            return _fields(0, 0, source, target, 0xA1)
        case "sra" | "srl", [target, source]:
            return _fields(0, source, 0, target, 0xB1 if mnemonic == "sra" else 0x91)
        case "jx", [address]:
            return _fields(0, 10, address, 0, 0)
        case "entry", [stack, size]:
            return (size // 8 << 12 | stack << 8 | 0x36).to_bytes(3, "little")
    raise ValueError(f"Xtensa has no instruction `{line}`")


def encode_jump(line: str, here: int, there: int, least: int) -> bytes:
    """Distances count from four bytes on."""
    (mnemonic, operands), distance = _parse(line), there - here - 4
    if mnemonic == "l32r":
        return (there - (here + 3 & ~3) >> 2 << 8 & 0xFFFF00 | operands[0] << 4 | 1).to_bytes(3, "little")
    if mnemonic == "call0":
        return _long_jump(there - (here & ~3) - 4 >> 2, 5)
    if mnemonic == "j":
        return _long_jump(distance, 6)
    condition, form = CONDITIONS.index(mnemonic[1:3]), mnemonic[3:]
    reach = 2048 if form == "z" else 128
    if least <= 3 and -reach <= distance < reach:
        return _branch(condition, form, operands, distance)
    # Out of reach, so the opposite condition hops over a jump.
    return _branch(condition ^ 1, form, operands, 2) + _long_jump(distance - 3, 6)


def _long_jump(distance: int, kind: int) -> bytes:
    if not -(1 << 17) <= distance < 1 << 17:
        raise ValueError(f"A jump cannot reach {distance} bytes")
    return (distance % (1 << 18) << 6 | kind).to_bytes(3, "little")


def _branch(condition: int, form: str, operands: list[int], distance: int) -> bytes:
    if form == "z":
        return _fields(6, condition << 2 | 1, operands[0], distance & 15, distance >> 4 & 255)
    if form == "i":
        return _fields(6, condition << 2 | 2, operands[0], BRANCH_NUMBERS.index(operands[1]), distance & 255)
    return _fields(7, operands[1], operands[0], _BETWEEN_REGISTERS[condition], distance & 255)
