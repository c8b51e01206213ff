"""The small machine-level program that stands behind every processor.

A function is a list of operations on 32-bit words. An operand is a number, or the name of a variable or,
once registers are given out, of a register.

| Operation | Operands | Detail |
|---|---|---|
| `move` | a | |
| `add`, `sub`, `mul`, `and`, `or`, `xor`, `shl`, `sar`, `shr` | a, b | |
| `min`, `max`, `quotient`, `high_word`, if the processor has them | a, b | |
| `load` | base, offset | The kind of pointer |
| `store` | value, base, offset | The kind of pointer |
| `workspace`, the address of a byte in the work area | offset | |
| `branch`, to `label` | a, b | `eq`, `ne`, `lt`, `ge`, `gt` or `le` |
| `jump` and `call`, to `label`; `label` itself | The registers of a call's arguments | |
| `return` | The address to return to, then the result's register | |
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

Operand = str | int

ITEM_SIZES = {"ptr8": 1, "sptr8": 1, "ptr16": 2, "sptr16": 2, "ptr32": 4}
ADDRESS = "address"  # the detail of arithmetic that finds an item
OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
MIRRORS = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "ge": "le", "le": "ge"}
COMMUTATIVE = ("add", "mul", "and", "or", "xor", "min", "max", "high_word")


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    target: str = ""
    operands: tuple[Operand, ...] = ()
    detail: str = ""
    label: str = ""
    weight: int = 1  # how often it is thought to run

    @property
    def reads(self) -> list[str]:
        return [operand for operand in self.operands if isinstance(operand, str)]


def signed(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


class Processor(ABC):
    """All that a processor adds: its registers, its instructions for each operation, and their bytes."""

    name: str
    registers: Sequence[str]  # for variables, cheapest first
    arguments: Sequence[str]  # the first holds the result too
    link: str  # where a call leaves the address to return to
    stack: str
    extras: Sequence[str]  # the operations that only some have
    in_place: Sequence[str] = ()  # those that overwrite their first operand before they read the second
    longest_leaf = 1 << 30  # operations. In a longer function, a far branch may spoil the link

    @abstractmethod
    def select(self, operation: Operation) -> list[str] | None:
        """Its assembly, in which a label ends in > or <. None if an operand that is a number does not fit."""

    @abstractmethod
    def enclose(self, body: list[str], changed: set[str], frame: int) -> list[str]:
        """Make a C function of `body`, with `frame` bytes of stack and these registers to play with."""

    def polish(self, lines: list[str]) -> list[str]:
        """The last changes to a whole function's assembly, routines included."""
        return lines

    @abstractmethod
    def encode(self, line: str) -> bytes:
        """Of an instruction that names no label."""

    @abstractmethod
    def encode_jump(self, line: str, here: int, there: int, least: int) -> bytes:
        """Of one that does, in `least` bytes or more."""

    def padding(self, address: int) -> bytes:
        """What aligns the next statement to a word, on a processor that needs that."""
        return b""
