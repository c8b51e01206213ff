"""The Xtensa encoder against binutils' disassembler, and the limits of a real ESP32 that the emulator lacks."""

import re
import subprocess

import pytest

from compiler.listings import instructions_of, sources
from motequant.machine import PROCESSORS
from motequant.machine.assembler import assemble
from motewatch.boards import FOLDER
from motewatch.emulator.xtensa_compiler import compiler_folder

# By the option that brings them. The ESP32, the S2, the S3 and the de212 have all of these options.
INSTRUCTIONS = {
    "core": "add addi addmi and beq beqi beqz bge bgei bgez blt blti bltz bne bnei bnez call0 extui j jx l16si "
    "l16ui l32i l32r l8ui mov movi neg or s16i s32i s8i sll slli sra srai srl srli ssl ssr sub xor",
    "windows": "entry retw",
    "32-bit multiply and divide": "mull quou",
    "miscellaneous": "max min sext",
}


@pytest.fixture
def disassemble(tmp_path):
    assembler = compiler_folder(FOLDER / "qemu/xtensa_core.c") / "bin/as"
    script = assembler.read_text().replace("/bin/as ", "/bin/objdump ")

    def run(code):
        """By address, each instruction's words."""
        (tmp_path / "code").write_bytes(code)
        command = ["sh", "-c", script, assembler, "-Dz", "-b", "binary", "-m", "xtensa", tmp_path / "code"]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return {int(at, 16): words(text) for at, text in re.findall(r"(\w+):\t\w+ *\t(.*)", listing)}

    return run


def words(text):
    found = text.replace(".n", "").replace(",", "").split()
    return [
        (int(word, 0) + 2**31) % 2**32 - 2**31 if word.lstrip("-")[0].isdigit() and word[-1] != "<" else word
        for word in found
    ]


@pytest.mark.slow
def test_all_generated_code_disassembles_to_its_own_spelling(disassemble):
    instructions = {code: line for code, line in instructions_of("xtensawin").items() if len(code) <= 3}
    shown = disassemble(b"".join(instructions)).values()
    for found, line in zip(shown, instructions.values(), strict=True):
        meant = ["ret"] if line == "jx a0" else words(line)
        size = len(meant) - (line[-1] in "<>")
        assert found[:size] == meant[:size]


@pytest.mark.slow
@pytest.mark.parametrize("branch", ["j", "call0", "bnez a2,", "blt a3, a12,", "bgei a4, 256,"])
def test_branches_reach_both_ways(disassemble, branch):
    for gap in [0, 60, 61, 62, 63, 64, 65, 1020, 1021, 1022, 1023, 1024, 1025]:
        filler = ["mov a2, a3"] * gap
        text = "\n".join(["back:", *filler, f"{branch} back<", f"{branch} on>", *filler, ".align", "on:"])
        codes = [code for _, code in assemble(text, PROCESSORS["xtensawin"])]
        shown, address = disassemble(b"".join(codes)), 2 * gap
        for code, target in zip(codes[gap + 1 :], (0, sum(map(len, codes))), strict=False):
            first, address = shown[address], address + len(code)
            assert shown[address - 3][-1] == target
            assert len(code) == 3 or (first[0] in ("beqz", "bge", "blti") and first[-1] == address)


def test_code_keeps_to_what_every_esp32_has_and_reads_itself_only_in_words():
    """Only `l32r` and `call0` give away where code lies, and the address of a call is only ever returned to."""
    allowed = {*" ".join(INSTRUCTIONS.values()).split(), ".align", ".word"}
    for source in sources("xtensawin", 10):
        address = 0
        for code, line in re.findall(r"'(\w+)' *# +(.*)", source):
            assert line.split()[0] in allowed
            assert not line.startswith(".word") or address % 4 == 0
            assert not re.search(r"\ba0\b", line) or re.fullmatch(
                r"jx a0|mov a\d+, a0|[sl]32i a0, a1, \d+", line
            )
            address += len(code) // 2
