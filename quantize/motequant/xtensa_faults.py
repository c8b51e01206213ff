"""Keeping clear of what mpy-cross 1.29 silently miscompiles in viper for `xtensawin`.

An Xtensa load or store holds an offset of 0 to 255. For any other, mpy-cross spoils a register that is in
use, or cuts the offset short. Such offsets reach a pointer's items, a function's locals and a module's
constant objects.
"""

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any

from motequant.errors import ModelError

OFFSETS = range(256)
MOST_LOCALS = 220  # the rest of a frame's offsets go to the parts of expressions

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod, ast.Pow: operator.pow, ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.UAdd: operator.pos, ast.USub: operator.neg, ast.Invert: operator.invert,
}  # fmt: skip


def without_far_indices(source: str) -> str:
    """Have viper work out each constant index outside OFFSETS when it runs. No line moves."""
    tree, constants = ast.parse(source), dict[str, int | None]()
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("const"), [value])):
                constants[name] = _constant(value, constants)
    insertions = set()
    for node in (node for function in _viper_functions(tree) for node in ast.walk(function)):
        if (
            isinstance(node, ast.Subscript)
            and (_constant(index := node.slice, constants) or 0) not in OFFSETS
        ):
            # The cast stops the parser from folding the sum.
            insertions.add((index.lineno, index.col_offset, b"int("))
            insertions.add((index.end_lineno or 0, index.end_col_offset or 0, b") + 0"))
    lines = source.encode().splitlines(keepends=True)
    for line, column, text in sorted(insertions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + text + lines[line - 1][column:]
    return b"".join(lines).decode()


def check_sizes(source: str, name: str, mpy: bytes) -> None:
    """Refuse the far offsets that no change of spelling avoids."""
    for function in _viper_functions(ast.parse(source)):
        if (count := _count_locals(function)) > MOST_LOCALS:
            raise ModelError(
                f"{function.name} in {name} has {count} locals, and viper on an ESP32 can have {MOST_LOCALS}."
            )
        if (count := _count_objects(mpy)) > len(OFFSETS):
            raise ModelError(
                f"{name} has {count} constant objects, and with viper on an ESP32 it can have {len(OFFSETS)}."
            )


def _viper_functions(tree: ast.Module) -> Iterator[ast.FunctionDef]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and "micropython.viper" in map(ast.unparse, node.decorator_list):
            yield node


def _constant(node: ast.expr, constants: dict[str, int | None]) -> int | None:
    """The value, if the compiler knows it."""
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return constants.get(name)
        case ast.Call(ast.Name("int" | "uint"), [operand]):
            return _constant(operand, constants)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            only = _constant(operand, constants)
            return None if only is None else _OPERATORS[type(sign)](only)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            operands = _constant(left, constants), _constant(right, constants)
            return None if None in operands else _OPERATORS[type(sign)](*operands)
    return None


def _count_locals(function: ast.FunctionDef) -> int:
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return len({node.id for node in names if isinstance(node.ctx, ast.Store)}) + len(function.args.args)


def _count_objects(mpy: bytes) -> int:
    """After four bytes, an .mpy counts its names and then its objects, seven bits to a byte."""
    counts = [0]
    for byte in mpy[4:14]:
        counts[-1] = counts[-1] << 7 | byte & 127
        counts += [0] * (byte < 128)
    return counts[1]
