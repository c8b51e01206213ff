"""Thumb, for Cortex-M. Variables lie in r0 to r7, which the short instructions reach."""

from motequant.machine.program import COMMUTATIVE, ITEM_SIZES, Operation, Processor
from motequant.machine.thumb import encoding
from motequant.machine.thumb.forms import InstructionSet

_MNEMONICS = {
    "mul": "muls",
    "and": "ands",
    "or": "orrs",
    "xor": "eors",
    "shl": "lsls",
    "sar": "asrs",
    "shr": "lsrs",
}
_SUFFIXES = {1: "b", 2: "h", 4: ""}
_HIGH = ("r8", "r9", "r10", "r11")
_FLAG_SETTERS = ("adds", "subs", "movs", "rsbs", *_MNEMONICS.values())
_ON_THE_SIGN = {"beq": "beq", "bne": "bne", "blt": "bmi", "bge": "bpl"}


class Thumb(Processor):
    name = "thumb"
    registers = ("r3", "r2", "r1", "r0", "r4", "r5", "r6", "r7")
    arguments = ("r0", "r1", "r2", "r3")
    link, stack = "lr", "sp"
    in_place = tuple(_MNEMONICS)
    longest_leaf = 140

    def __init__(self, isa: InstructionSet) -> None:
        self.isa = isa
        self.extras = () if isa == InstructionSet.V6M else ("quotient", "high_word")

    def encode(self, line: str) -> bytes:
        return encoding.encode(line, self.isa)

    def encode_jump(self, line: str, here: int, there: int, least: int) -> bytes:
        return encoding.encode_jump(line, here, there, least)

    def select(self, operation: Operation) -> list[str] | None:
        name, target, detail, label = operation.name, operation.target, operation.detail, operation.label
        match name, operation.operands:
            case "move", [int(number)] if -256 <= number < 0:
                return [f"movs {target}, #{~number}", f"mvns {target}, {target}"]
            case "move", [int(number)]:
                return [f"{'movs' if 0 <= number < 256 else 'li'} {target}, #{number}"]
            case "move", [source]:
                return [f"mov {target}, {source}"]
            case "workspace", [int(offset)]:
                return [
                    f"add {target}, sp, #{offset & ~3}",
                    *[f"adds {target}, #{offset & 3}"] * bool(offset & 3),
                ]
            case "load", [str(base), offset]:
                widen = [f"sxt{_SUFFIXES[ITEM_SIZES[detail]]} {target}, {target}"] * detail.startswith("s")
                return (access := _access("ldr", target, base, offset, detail)) and access + widen
            case "store", [str(value), str(base), offset]:
                return _access("str", value, base, offset, detail)
            case "branch", [str(left), right] if isinstance(right, str) or 0 <= right < 256:
                return [f"cmp {left}, {'#' * isinstance(right, int)}{right}", f"b{detail} {label}"]
            case "jump" | "call", _:
                return [f"{'b' if name == 'jump' else 'bl'} {label}"]
            case "return", [address, *_]:
                return [f"bx {address}"]
            case "sub", [0, str(right)]:
                return [f"rsbs {target}, {right}, #0"]
            case _, [str(left), int(number)]:
                return self._with_number(name, target, left, number)
            case _, [str(left), str(right)]:
                return _with_register(name, target, left, right)
        return None

    def _with_number(self, name: str, target: str, left: str, number: int) -> list[str] | None:
        verb, size = "add" if number >= 0 else "sub", abs(number)
        if name == "add" and size < (256 if target == left else 8):
            return [f"{verb}s {target}, {f'{left}, ' * (target != left)}#{size}"]
        if name == "add" and size < 4096 and self.isa > InstructionSet.V6M:
            return [f"{verb}w {target}, {left}, #{size}"]
        if name == "add" and size < 256:
            return [f"mov {target}, {left}", f"{verb}s {target}, #{size}"]
        if name in ("shl", "sar", "shr") and number:
            return [f"{_MNEMONICS[name]} {target}, {left}, #{number}"]
        if name == "and" and number in (255, 65535):
            return [f"uxt{'b' if number == 255 else 'h'} {target}, {left}"]
        if name == "and" and number > 0 and not number & number + 1:
            spare = 32 - number.bit_length()
            return [f"lsls {target}, {left}, #{spare}", f"lsrs {target}, {target}, #{spare}"]
        return None

    def enclose(self, body: list[str], changed: set[str], frame: int) -> list[str]:
        """r12 is free for anyone, and r3 is saved only because a list must not be empty."""
        low = [f"r{number}" for number in range(4, 8) if f"r{number}" in changed] or ["r3"]
        high = [register for register in _HIGH if register in changed]
        save, restore = [], []
        if high and self.isa == InstructionSet.V6M:
            low = ["r4", "r5", "r6", "r7"]
            pairs = list(zip(low, _HIGH, strict=True))
            save = [*(f"mov {spare}, {register}" for spare, register in pairs), "push {r4, r5, r6, r7}"]
            restore = ["pop {r4, r5, r6, r7}", *(f"mov {register}, {spare}" for spare, register in pairs)]
            high = []
        parts, names = [min(frame - done, 508) for done in range(0, frame, 508)], ", ".join(low + high)
        start = [f"push {{{names}, lr}}", *save, *(f"sub sp, #{part}" for part in parts)]
        return [*start, *body, *(f"add sp, #{part}" for part in parts), *restore, f"pop {{{names}, pc}}"]

    def polish(self, lines: list[str]) -> list[str]:
        """Most instructions have already compared their result with zero."""
        kept: list[str] = []
        for line in lines:
            mnemonic, _, label = line.partition(" ")
            if mnemonic in _ON_THE_SIGN and _is_needless_test(kept):
                kept[-1] = f"{_ON_THE_SIGN[mnemonic]} {label}"
            else:
                kept.append(line)
        return kept


def _is_needless_test(lines: list[str]) -> bool:
    """Whether the last line compares a register with zero, as the flags already do."""
    statements = (line.replace(",", "").split() for line in reversed(lines))
    mnemonic, *operands = next(statements)
    if mnemonic != "cmp" or operands[1] != "#0":
        return False
    for mnemonic, *written in statements:
        if written[:1] == operands[:1] and mnemonic[:3] != "str":
            return mnemonic in _FLAG_SETTERS
        if mnemonic not in ("ldr", "ldrb", "str", "strb"):
            break
    return False


def _access(verb: str, value: str, base: str, offset: str | int, kind: str) -> list[str] | None:
    size = ITEM_SIZES[kind]
    if isinstance(offset, int) and offset not in range(0, 1024 if base == "sp" else 32 * size, size):
        return None
    return [f"{verb}{_SUFFIXES[size]} {value}, [{base}, {'#' * isinstance(offset, int)}{offset}]"]


def _with_register(name: str, target: str, left: str, right: str) -> list[str]:
    if name in ("add", "sub"):
        return [f"{name}s {target}, {left}, {right}"]
    if name == "quotient":
        return [f"udiv {target}, {left}, {right}"]
    if name == "high_word":
        return [f"smull r12, {target}, {left}, {right}"]
    if target == right and name in COMMUTATIVE:
        left, right = right, left
    return [*[f"mov {target}, {left}"] * (target != left), f"{_MNEMONICS[name]} {target}, {right}"]
