"""Xtensa with register windows: what the ESP32, the S2, the S3 and QEMU's de212 all have.

So there is no high multiply, no MAC16 and no zero-overhead loop. An ESP32's code memory can be read only
in whole words, and the only reads of it here are `l32r`'s.
"""

from motequant.machine.program import ITEM_SIZES, Operation, Processor
from motequant.machine.xtensa import encoding

_MNEMONICS = {"mul": "mull", "quotient": "quou"}
_SHIFTS = {"shl": ("ssl", "sll"), "sar": ("ssr", "sra"), "shr": ("ssr", "srl")}
_LOADS = {"ptr8": "l8ui", "sptr8": "l8ui", "ptr16": "l16ui", "sptr16": "l16si", "ptr32": "l32i"}
_SAVE_AREA = 32  # bytes at the top of a frame, where the processor puts its callers' windows


class Xtensa(Processor):
    name = "xtensa"
    registers = tuple(f"a{number}" for number in (7, 6, 5, 4, 3, 2, *range(8, 16)))
    arguments = ("a2", "a3", "a4", "a5")
    link, stack = "a0", "a1"
    extras = ("min", "max", "quotient")

    encode = staticmethod(encoding.encode)
    encode_jump = staticmethod(encoding.encode_jump)

    def select(self, operation: Operation) -> list[str] | None:
        name, target, detail, label = operation.name, operation.target, operation.detail, operation.label
        size = ITEM_SIZES.get(detail, 1)
        match name, operation.operands:
            case "move", [int(number)]:
                return [f"movi {target}, {number}" if -2048 <= number < 2048 else f"l32r {target}, {number}<"]
            case "move", [source]:
                return [f"mov {target}, {source}"]
            case "workspace", [int(offset)]:
                return _add(target, "a1", offset)
            case "load", [str(base), int(offset)] if offset in range(0, 256 * size, size):
                widen = [f"sext {target}, {target}, 7"] * (detail == "sptr8")
                return [f"{_LOADS[detail]} {target}, {base}, {offset}", *widen]
            case "store", [str(value), str(base), int(offset)] if offset in range(0, 256 * size, size):
                return [f"s{8 * size}i {value}, {base}, {offset}"]
            case "branch", [str(left), right]:
                return _branch(detail, left, right, label)
            case "jump" | "call", _:
                return [f"{'j' if name == 'jump' else 'call0'} {label}"]
            case "return", [address, *_]:
                return [f"jx {address}"]
            case "sub", [0, str(right)]:
                return [f"neg {target}, {right}"]
            case "add", [str(left), int(number)] if abs(number) < 32000:
                return _add(target, left, number)
            case "and", [str(left), int(mask)] if 0 < mask < 1 << 16 and not mask & mask + 1:
                return [f"extui {target}, {left}, 0, {mask.bit_length()}"]
            case "shr", [str(left), int(places)] if places > 15:
                return [f"extui {target}, {left}, {places}, {32 - places}"]
            case _, [str(left), int(places)] if name in _SHIFTS:
                return [f"{_SHIFTS[name][1]}i {target}, {left}, {places}"]
            case _, [str(left), str(places)] if name in _SHIFTS:
                return [f"{_SHIFTS[name][0]} {places}", f"{_SHIFTS[name][1]} {target}, {left}"]
            case _, [str(left), str(right)] if name != "load":
                return [f"{_MNEMONICS.get(name, name)} {target}, {left}, {right}"]
        return None

    def enclose(self, body: list[str], changed: set[str], frame: int) -> list[str]:
        start = f"entry a1, {frame + 4 + _SAVE_AREA + 15 & ~15}"
        if "a0" in changed:
            return [start, f"s32i a0, a1, {frame}", *body, f"l32i a0, a1, {frame}", "retw"]
        return [start, *body, "retw"]

    def polish(self, lines: list[str]) -> list[str]:
        """Large numbers must lie before the code that loads them."""
        numbers = dict.fromkeys(line.split()[-1][:-1] for line in lines if line.startswith("l32r"))
        pool = [line for number in numbers for line in (f"{number}:", f".word {number}")]
        return [lines[0], "j start>", ".align", *pool, "start:", *lines[1:]] if pool else lines

    def padding(self, address: int) -> bytes:
        return bytes(-address % 4)


def _add(target: str, source: str, number: int) -> list[str]:
    low = (number + 128) % 256 - 128
    if low == number:
        return [f"addi {target}, {source}, {low}"]
    return [f"addmi {target}, {source}, {number - low}", *[f"addi {target}, {target}, {low}"] * bool(low)]


def _branch(condition: str, left: str, right: str | int, label: str) -> list[str] | None:
    if condition in ("gt", "le") and isinstance(right, int):
        condition, right = ("ge" if condition == "gt" else "lt"), right + 1
    elif condition in ("gt", "le"):
        condition, left, right = ("lt" if condition == "gt" else "ge"), str(right), left
    if isinstance(right, str):
        return [f"b{condition} {left}, {right}, {label}"]
    if not right:
        return [f"b{condition}z {left}, {label}"]
    return [f"b{condition}i {left}, {right}, {label}"] if right in encoding.BRANCH_NUMBERS else None
