"""The Thumb instructions that we use: each one's spelling, and its bits as Arm's manual lays them out.

In a spelling, `{d}` is a register, `{i}` a number (`{i*4}` one that is stored divided by 4), `{L}` a list
of registers, and `{c}` a condition. A letter's bits are filled from the highest down; `I` holds the top
of a 16-bit `i`. The first form whose fields are wide enough is taken, so short forms come first.
"""

from enum import IntEnum


class InstructionSet(IntEnum):
    V6M = 0  # Cortex-M0+
    V7M = 1  # Cortex-M3
    DSP = 2  # Cortex-M4 and later


V6M_FORMS = (
    ("adds {d}, {n}, {m}", "0001100mmmnnnddd"),
    ("subs {d}, {n}, {m}", "0001101mmmnnnddd"),
    ("adds {d}, {n}, #{i}", "0001110iiinnnddd"),
    ("subs {d}, {n}, #{i}", "0001111iiinnnddd"),
    ("adds {d}, #{i}", "00110dddiiiiiiii"),
    ("subs {d}, #{i}", "00111dddiiiiiiii"),
    ("movs {d}, #{i}", "00100dddiiiiiiii"),
    ("cmp {n}, #{i}", "00101nnniiiiiiii"),
    ("cmp {n}, {m}", "0100001010mmmnnn"),
    ("cmp {n}, {m}", "01000101nmmmmnnn"),
    ("add {d}, {m}", "01000100dmmmmddd"),
    ("mov {d}, {m}", "01000110dmmmmddd"),
    ("lsls {d}, {m}, #{i}", "00000iiiiimmmddd"),
    ("lsrs {d}, {m}, #{i}", "00001iiiiimmmddd"),
    ("asrs {d}, {m}, #{i}", "00010iiiiimmmddd"),
    ("ands {d}, {m}", "0100000000mmmddd"),
    ("orrs {d}, {m}", "0100001100mmmddd"),
    ("eors {d}, {m}", "0100000001mmmddd"),
    ("lsls {d}, {m}", "0100000010mmmddd"),
    ("lsrs {d}, {m}", "0100000011mmmddd"),
    ("asrs {d}, {m}", "0100000100mmmddd"),
    ("rsbs {d}, {m}, #0", "0100001001mmmddd"),
    ("muls {d}, {m}", "0100001101mmmddd"),
    ("mvns {d}, {m}", "0100001111mmmddd"),
    ("sxtb {d}, {m}", "1011001001mmmddd"),
    ("sxth {d}, {m}", "1011001000mmmddd"),
    ("uxtb {d}, {m}", "1011001011mmmddd"),
    ("uxth {d}, {m}", "1011001010mmmddd"),
    ("ldr {d}, [sp, #{i*4}]", "10011dddiiiiiiii"),
    ("str {d}, [sp, #{i*4}]", "10010dddiiiiiiii"),
    ("ldr {d}, [{n}, #{i*4}]", "01101iiiiinnnddd"),
    ("str {d}, [{n}, #{i*4}]", "01100iiiiinnnddd"),
    ("ldrh {d}, [{n}, #{i*2}]", "10001iiiiinnnddd"),
    ("strh {d}, [{n}, #{i*2}]", "10000iiiiinnnddd"),
    ("ldrb {d}, [{n}, #{i}]", "01111iiiiinnnddd"),
    ("strb {d}, [{n}, #{i}]", "01110iiiiinnnddd"),
    ("ldr {d}, [{n}, {m}]", "0101100mmmnnnddd"),
    ("str {d}, [{n}, {m}]", "0101000mmmnnnddd"),
    ("ldrh {d}, [{n}, {m}]", "0101101mmmnnnddd"),
    ("strh {d}, [{n}, {m}]", "0101001mmmnnnddd"),
    ("ldrb {d}, [{n}, {m}]", "0101110mmmnnnddd"),
    ("strb {d}, [{n}, {m}]", "0101010mmmnnnddd"),
    ("ldm {n}!, {L}", "11001nnnLLLLLLLL"),
    ("stm {n}!, {L}", "11000nnnLLLLLLLL"),
    ("push {L}", "10110100LLLLLLLL"),
    ("pop {L}", "10111100LLLLLLLL"),
    ("push {L+lr}", "10110101LLLLLLLL"),
    ("pop {L+pc}", "10111101LLLLLLLL"),
    ("add {d}, sp, #{i*4}", "10101dddiiiiiiii"),
    ("add sp, #{i*4}", "101100000iiiiiii"),
    ("sub sp, #{i*4}", "101100001iiiiiii"),
    ("bx {m}", "010001110mmmm000"),
    ("nop", "1011111100000000"),
)

V7M_FORMS = (
    ("it {c}", "10111111cccc1000"),
    ("movw {d}, #{i}", "11110i100100IIII 0iiiddddiiiiiiii"),
    ("movt {d}, #{i}", "11110i101100IIII 0iiiddddiiiiiiii"),
    ("mov {d}, #2147483648", "1111000001001111 0100dddd00000000"),
    ("addw {d}, {n}, #{i}", "11110i100000nnnn 0iiiddddiiiiiiii"),
    ("subw {d}, {n}, #{i}", "11110i101010nnnn 0iiiddddiiiiiiii"),
    ("add {d}, {n}, {m}, lsl #{i}", "111010110000nnnn 0iiiddddii00mmmm"),
    ("add {d}, {n}, {m}, asr #{i}", "111010110000nnnn 0iiiddddii10mmmm"),
    ("usat {d}, #{i}, {n}", "111100111000nnnn 0000dddd000iiiii"),
    ("usat {d}, #8, {n}, asr #{i}", "111100111010nnnn 0iiiddddii001000"),
    ("udiv {d}, {n}, {m}", "111110111011nnnn 1111dddd1111mmmm"),
    ("mla {d}, {n}, {m}, {a}", "111110110000nnnn aaaadddd0000mmmm"),
    ("smull {l}, {h}, {n}, {m}", "111110111000nnnn llllhhhh0000mmmm"),
    ("smlal {l}, {h}, {n}, {m}", "111110111100nnnn llllhhhh0000mmmm"),
    ("ldr {d}, [{n}, #{i}]", "111110001101nnnn ddddiiiiiiiiiiii"),
    ("str {d}, [{n}, #{i}]", "111110001100nnnn ddddiiiiiiiiiiii"),
    ("ldrb {d}, [{n}, #{i}]", "111110001001nnnn ddddiiiiiiiiiiii"),
    ("ldrsb {d}, [{n}, #{i}]", "111110011001nnnn ddddiiiiiiiiiiii"),
    ("strb {d}, [{n}, #{i}]", "111110001000nnnn ddddiiiiiiiiiiii"),
    ("ldrb {d}, [{n}, {m}]", "111110000001nnnn dddd00000000mmmm"),
    ("ldrd {d}, {e}, [{n}, #{i*4}]", "111010011101nnnn ddddeeeeiiiiiiii"),
    ("strd {d}, {e}, [{n}, #{i*4}]", "111010011100nnnn ddddeeeeiiiiiiii"),
    ("ldr {d}, [{n}], #{i}", "111110000101nnnn dddd1011iiiiiiii"),
    ("ldm {n}!, {L}", "111010001011nnnn LLLLLLLLLLLLLLLL"),
    ("ldm {n}, {L}", "111010001001nnnn LLLLLLLLLLLLLLLL"),
    ("push {L}", "1110100100101101 LLLLLLLLLLLLLLLL"),
    ("pop {L}", "1110100010111101 LLLLLLLLLLLLLLLL"),
)

DSP_FORMS = (
    ("smlad {d}, {n}, {m}, {a}", "111110110010nnnn aaaadddd0000mmmm"),
    ("smmlar {d}, {n}, {m}, {a}", "111110110101nnnn aaaadddd0001mmmm"),
    ("uxtb16 {d}, {m}", "1111101000111111 1111dddd1000mmmm"),
    ("uxtb16 {d}, {m}, ror #8", "1111101000111111 1111dddd1001mmmm"),
    ("sxtb16 {d}, {m}", "1111101000101111 1111dddd1000mmmm"),
    ("sxtb16 {d}, {m}, ror #8", "1111101000101111 1111dddd1001mmmm"),
)

FORMS = {
    InstructionSet.V6M: V6M_FORMS,
    InstructionSet.V7M: V6M_FORMS + V7M_FORMS,
    InstructionSet.DSP: V6M_FORMS + V7M_FORMS + DSP_FORMS,
}
REGISTERS = (*(f"r{number}" for number in range(13)), "sp", "lr", "pc")
# In pairs of opposites.
CONDITIONS = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
