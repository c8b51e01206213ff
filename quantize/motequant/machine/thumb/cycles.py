"""Estimating cycles with an emulator that counts only instructions: pad each one with NOPs.

The figures follow Arm's timing tables for memory with no wait states. Where those give a range, as for
the Cortex-M3's long multiplications, the middle is taken. The Cortex-M0+ has the one-cycle multiplier.
"""

from motequant.machine.thumb.forms import CONDITIONS, InstructionSet

M3_MULTIPLIES = {"mla": 2, "smull": 4, "smlal": 6, "udiv": 7}
SINGLE_LOADS = ("ldr", "ldrb", "ldrh", "ldrsb")
SINGLE_STORES = ("str", "strb", "strh")


def pad_to_cycles(text: str, isa: InstructionSet) -> str:
    refill = ["nop"] * (1 if isa == InstructionSet.V6M else 2)  # of the pipeline, after a jump
    lines, previous = [], ""
    for line in filter(None, map(str.strip, text.splitlines())):
        mnemonic, _, operands = line.partition(" ")
        if mnemonic == "cbz":
            register, label = operands.split(", ")
            lines += [f"cbnz {register}, untaken>", *refill[1:], f"b {label}", "untaken:"]
        elif mnemonic[0] == "b" and mnemonic[1:] in CONDITIONS:
            opposite = CONDITIONS[CONDITIONS.index(mnemonic[1:]) ^ 1]
            lines += [f"b{opposite} untaken>", *refill[1:], f"b {operands}", "untaken:"]
        elif mnemonic in ("b", "bl", "bx") or operands.endswith("pc}"):
            lines += [*refill, line]
        else:
            lines += [line, *["nop"] * (_cycles(mnemonic, operands, previous, isa) - 1)]
        previous = mnemonic
    return "\n".join(lines)


def _cycles(mnemonic: str, operands: str, previous: str, isa: InstructionSet) -> int:
    if mnemonic in ("ldm", "stm", "push", "pop"):
        return 2 + operands.partition("{")[2].count(",")
    if mnemonic in ("ldrd", "strd"):
        return 3
    if mnemonic in SINGLE_LOADS + SINGLE_STORES:
        overlaps = isa > InstructionSet.V6M and previous in SINGLE_LOADS + SINGLE_STORES
        return 1 if overlaps else 2
    return M3_MULTIPLIES.get(mnemonic, 1) if isa == InstructionSet.V7M else 1
