"""The Thumb assembler against capstone's disassembler."""

import re

import capstone
import numpy as np
import pytest

from compiler.listings import instructions_of
from motequant.machine import assembler
from motequant.machine.thumb import Thumb
from motequant.machine.thumb.cycles import pad_to_cycles
from motequant.machine.thumb.encoding import FIELD
from motequant.machine.thumb.forms import CONDITIONS, FORMS, InstructionSet

ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
# All that ARMv6-M has of 32 bits, and what it lacks of 16.
V6M_WIDE, V7M_NARROW = {"bl"}, {"it", "cbz", "cbnz"}
V7M_WIDE = V6M_WIDE | {
    *("movw", "movt", "mov", "addw", "subw", "add", "usat", "udiv", "mla", "smull", "smlal"),
    *("ldr", "ldrb", "ldrsb", "ldrd", "ldm", "str", "strb", "strd", "push", "pop"),
}


def assemble(text, isa):
    return assembler.assemble(text, Thumb(isa))


def disassemble(code, address=0):
    found = list(capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB).disasm(code, address))
    assert sum(instruction.size for instruction in found) == len(code)
    return found


def tokens(text):
    words = re.findall(r"\w+|[!\[\]]", text.replace(".w", ""))
    return [int(word, 0) if word[0].isdigit() else ALIASES.get(word, word) for word in words]


def example(spelling, bits, random):
    low, registers = list(random.permutation(8)), list(random.permutation(13))

    def operand(match):
        letter, unit, implied = match.groups()
        if letter == "i":
            return str(random.integers(1, 2 ** bits.lower().count("i")) * int(unit or 1))
        if letter == "c":
            return random.choice(CONDITIONS)
        if letter == "L":
            numbers = sorted((low if bits.count("L") == 8 else registers)[-3:])
            return "{" + ", ".join([*(f"r{number}" for number in numbers), *[implied] * bool(implied)]) + "}"
        return f"r{(low if bits.count(letter) == 3 or bits.count('L') == 8 else registers).pop(0)}"

    return FIELD.sub(operand, spelling)


@pytest.mark.parametrize(("spelling", "bits"), FORMS[InstructionSet.DSP])
def test_each_form_disassembles_to_its_own_spelling(spelling, bits):
    random = np.random.default_rng(0)
    for _ in range(20):
        line = example(spelling, bits, random)
        ((_, code),) = assemble(line, InstructionSet.DSP)
        (found,) = disassemble(code)
        shown = tokens(f"{found.mnemonic} {found.op_str}")
        assert (shown[:3] if shown[0] == "muls" else shown) == tokens(line)


@pytest.mark.parametrize("gap", [0, 100, 126, 127, 128, 129, 1020, 1023, 1024, 1025, 3000])
@pytest.mark.parametrize("branch", ["b", "bl", "bne"])
def test_branches_reach_both_ways(branch, gap):
    text = "\n".join(["back:", *["nop"] * gap, f"{branch} back<", f"{branch} on>", *["nop"] * gap, "on:"])
    statements = assemble(text, InstructionSet.V6M)
    end, address = sum(len(code) for _, code in statements), 2 * gap
    for (_, code), target in zip(statements[gap + 1 :], (0, end), strict=False):
        *hop, jump = disassemble(code, address)
        address += len(code)
        assert tokens(jump.op_str) == [target]
        assert [(step.mnemonic, *tokens(step.op_str)) for step in hop] in ([], [("beq", address)])


def test_an_instruction_of_a_later_core_is_refused():
    with pytest.raises(ValueError, match="V7M has no instruction"):
        assemble("smlad r0, r1, r2, r3", InstructionSet.V7M)


@pytest.mark.parametrize(
    ("arch", "wide", "banned"), [("armv6m", V6M_WIDE, V7M_NARROW), ("armv7em", V7M_WIDE, set())]
)
def test_generated_code_keeps_to_its_instruction_set(arch, wide, banned):
    """The emulated M0+ and M3 would run more than the real ones do, so only this can tell."""
    for code in instructions_of(arch):
        for found in disassemble(code):
            name = found.mnemonic.removesuffix(".w")
            assert name in wide if found.size == 4 else name not in banned, f"{found.mnemonic} {found.op_str}"


@pytest.mark.parametrize(("isa", "cycles"), [(InstructionSet.V6M, 9), (InstructionSet.V7M, 9)])
def test_padding_follows_arms_timings(isa, cycles):
    text = "ldr r0, [r1, #0]\nldr r2, [r1, #4]\nldm r1!, {r2, r3}\nbx lr"
    assert len(assemble(pad_to_cycles(text, isa), isa)) == cycles
