"""RV32IMC, as in the ESP32-C3 and the Pico 2."""

from motequant.machine.program import Operation, Processor
from motequant.machine.riscv import encoding

_SAVED = tuple(f"s{number}" for number in range(12))
_MNEMONICS = {"shl": "sll", "sar": "sra", "shr": "srl", "quotient": "divu", "high_word": "mulh"}
_WITH_NUMBER = ("add", "and", "or", "xor", "shl", "sar", "shr")
_LOADS = {"ptr8": "lbu", "sptr8": "lb", "ptr16": "lhu", "sptr16": "lh", "ptr32": "lw"}
_SMALL = range(-2048, 2048)


class RiscV(Processor):
    name = "riscv"
    # The short instructions reach only a0 to a5, s0 and s1, and the s registers must be saved first.
    registers = (*(f"a{n}" for n in (5, 4, 3, 2, 1, 0, 6, 7)), *(f"t{n}" for n in range(7)), *_SAVED)
    arguments = ("a0", "a1", "a2", "a3")
    link, stack = "ra", "sp"
    extras = ("quotient", "high_word")

    encode = staticmethod(encoding.encode)
    encode_jump = staticmethod(encoding.encode_jump)

    def select(self, operation: Operation) -> list[str] | None:
        name, target, detail, label = operation.name, operation.target, operation.detail, operation.label
        match name, operation.operands:
            case "move", [int(number)]:
                return _constant(target, number)
            case "move", [source]:
                return [f"mv {target}, {source}"]
            case "workspace", [int(offset)]:
                return [f"addi {target}, sp, {offset}"]
            case "load", [str(base), int(offset)] if offset in _SMALL:
                return [f"{_LOADS[detail]} {target}, {offset}({base})"]
            case "store", [str() | 0 as value, str(base), int(offset)] if offset in _SMALL:
                return [f"s{_LOADS[detail][1]} {value or 'zero'}, {offset}({base})"]
            case "branch", [str(left), str() | 0 as right]:
                sides = [left, right or "zero"]
                if detail in ("gt", "le"):
                    detail, sides = ("lt" if detail == "gt" else "ge"), sides[::-1]
                return [f"b{detail} {sides[0]}, {sides[1]}, {label}"]
            case "jump" | "call", _:
                return [f"{'j' if name == 'jump' else 'jal'} {label}"]
            case "return", [address, *_]:
                return [f"jr {address}"]
            case _, [str(left), int(number)] if name in _WITH_NUMBER and number in _SMALL:
                return [f"{_MNEMONICS.get(name, name)}i {target}, {left}, {number}"]
            case _, [str() | 0 as left, str(right)] if name != "load":
                return [f"{_MNEMONICS.get(name, name)} {target}, {left or 'zero'}, {right}"]
        return None

    def enclose(self, body: list[str], changed: set[str], frame: int) -> list[str]:
        saved = [register for register in ("ra", *_SAVED) if register in changed]
        places = [f"{register}, {frame + 4 * number}(sp)" for number, register in enumerate(saved)]
        size = frame + 4 * len(saved) + 15 & ~15
        start = [f"addi sp, sp, {-size}", *(f"sw {place}" for place in places)]
        end = [*(f"lw {place}" for place in places), f"addi sp, sp, {size}"]
        return [*start, *body, *end, "jr ra"] if size else [*body, "jr ra"]


def _constant(target: str, number: int) -> list[str]:
    low = (number + 2048) % 4096 - 2048
    if low == number:
        return [f"addi {target}, zero, {number}"]
    return [f"lui {target}, {number - low >> 12 & 0xFFFFF}", *[f"addi {target}, {target}, {low}"] * bool(low)]
