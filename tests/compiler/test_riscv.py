"""The RISC-V encoder against capstone's disassembler."""

import re

import capstone
import pytest

from compiler.listings import instructions_of
from motequant.machine import PROCESSORS
from motequant.machine.assembler import assemble

RISCV = PROCESSORS["rv32imc"]
# Capstone's short spellings, each with its operands in full.
ALIASES = {
    "c.li": "addi 0 zero 1", "c.mv": "mv 0 1", "c.jr": "jr 0", "c.lw": "lw 0 1 2", "c.sw": "sw 0 1 2",
    "c.lwsp": "lw 0 1 2", "c.swsp": "sw 0 1 2", "neg": "sub 0 zero 1", "not": "xori 0 1 -1", "c.j": "j 0",
    "c.jal": "jal 0", "c.beqz": "beq 0 zero 1", "c.bnez": "bne 0 zero 1", "beqz": "beq 0 zero 1",
    "bnez": "bne 0 zero 1", "bltz": "blt 0 zero 1", "bgez": "bge 0 zero 1", "bgtz": "blt zero 0 1",
    "blez": "bge zero 0 1",
}  # fmt: skip


def words(text):
    return [
        str(int(word, 0)) if word.lstrip("-")[0].isdigit() else word for word in re.findall(r"[-\w.]+", text)
    ]


def disassemble(code):
    reader = capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)
    found = list(reader.disasm(code, 0))
    assert sum(each.size for each in found) == len(code)
    for each in found:
        name, operands = each.mnemonic, words(each.op_str)
        if name in ALIASES:
            yield [operands[int(word)] if word.isdigit() else word for word in ALIASES[name].split()]
        elif name == "mv":
            yield ["addi", *operands, "0"]
        else:
            yield [name[2:], operands[0], *operands] if name.startswith("c.") else [name, *operands]


def test_all_generated_code_disassembles_to_its_own_spelling():
    seen = set()
    for code, line in instructions_of("rv32imc").items():
        (shown, *_), meant = disassemble(code), words(line)
        seen.add(meant[0])
        if line[-1] in "<>":
            assert len(code) == 8 or shown[:-1] == meant[:-1]
        elif meant[0] in ("add", "and", "or", "xor"):
            assert (shown[:2], sorted(shown[2:])) == (meant[:2], sorted(meant[2:]))
        else:
            assert shown == meant
    assert {"mulh", "divu", "lb", "lhu", "sra", "lui"} <= seen


@pytest.mark.parametrize(
    "gap", [0, 125, 126, 127, 128, 129, 1021, 1022, 1023, 1024, 1025, 2046, 2047, 2048, 2049]
)
@pytest.mark.parametrize("branch", ["j", "jal", "bne a0, zero,", "blt t0, s3,"])
def test_branches_reach_both_ways(branch, gap):
    filler = ["mv a0, a1"] * gap
    statements = assemble(
        "\n".join(["back:", *filler, f"{branch} back<", f"{branch} on>", *filler, "on:"]), RISCV
    )
    end, address = sum(len(code) for _, code in statements), 2 * gap
    for (_, code), target in zip(statements[gap + 1 :], (0, end), strict=False):
        *hop, jump = disassemble(code)
        assert address + 4 * len(hop) + int(jump[-1]) == target
        assert [(step[0], step[-1]) for step in hop] in ([], [({"bne": "beq"}.get(branch[:3], "bge"), "8")])
        address += len(code)
