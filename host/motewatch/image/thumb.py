"""Compiling the firmware's integer code for Cortex-M, at well under half of viper's size and time.

`integer_code` says what it takes. Every value is a 32-bit word. Each public function becomes one
inline-assembler function, which holds those that it calls.
"""

import ast
import copy
import operator
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from motequant.board.thumb import INSTRUCTION_SETS
from motequant.board.thumb.assembler import assemble
from motequant.board.thumb.forms import InstructionSet
from motewatch.image.integer_code import MOST_ARGUMENTS, Kinds, NotIntegerCode, check

MODULES = ("anomaly_kernel", "anomaly_scale", "counting", "unpacking")

_OPERATORS: dict[type, tuple[str, Callable[[int, int], int]]] = {
    ast.Add: ("adds", operator.add),
    ast.Sub: ("subs", operator.sub),
    ast.Mult: ("muls", operator.mul),
    ast.FloorDiv: ("divide", operator.floordiv),
    ast.LShift: ("lsls", operator.lshift),
    ast.RShift: ("asrs", operator.rshift),
    ast.BitAnd: ("ands", operator.and_),
    ast.BitOr: ("orrs", operator.or_),
    ast.BitXor: ("eors", operator.xor),
}
# The condition on which each comparison fails, and that on which it holds.
_CONDITIONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("ne", "eq"),
    ast.NotEq: ("eq", "ne"),
    ast.Lt: ("ge", "lt"),
    ast.LtE: ("gt", "le"),
    ast.Gt: ("le", "gt"),
    ast.GtE: ("lt", "ge"),
}
_CASTS = ("const", "int", "ptr32")
_SCRATCH = (
    MOST_ARGUMENTS  # r0 to r3 hold arguments and the parts of an expression; r4 to r7, the busiest variables
)
_MOST_VARIABLES = 120  # what `sub sp` can make room for

# r0 //= r1. For a negative r1, that is -r0 // -r1, and then for a negative r0, ~(~r0 // r1).
_DIVISOR_POSITIVE = "cmp r1, #0|bge kept>|rsbs r0, r0, #0|rsbs r1, r1, #0|kept:"
_DIVIDE = (
    "mov r3, r0|orrs r3, r1|bmi signed>|udiv r0, r0, r1|bx lr"
    f"|signed:|{_DIVISOR_POSITIVE}|asrs r3, r0, #31|eors r0, r3|udiv r0, r0, r1|eors r0, r3|bx lr"
)
_DIVIDE_BY_HAND = (
    f"{_DIVISOR_POSITIVE}|push {{r4, lr}}|asrs r4, r0, #31|eors r0, r4|movs r2, #1|movs r3, #0"
    "|widen:|cmp r1, r0|bhs subtract>|lsls r1, r1, #1|lsls r2, r2, #1|b widen<"
    "|subtract:|cmp r0, r1|blo narrow>|subs r0, r0, r1|adds r3, r3, r2"
    "|narrow:|lsrs r1, r1, #1|lsrs r2, r2, #1|bne subtract<|eors r3, r4|mov r0, r3|pop {r4, pc}"
)


def to_thumb(module: ast.Module, arch: str) -> ast.Module:
    """The module with its functions in machine code, or unchanged if `arch` is no Cortex-M."""
    if arch not in INSTRUCTION_SETS:
        return module
    isa, kinds, folder = INSTRUCTION_SETS[arch], check(module), _Folder()
    folded = [folder.visit(statement) for statement in copy.deepcopy(module).body]
    functions = [node for node in folded if isinstance(node, ast.FunctionDef)]
    routines = {_label_of(node.name): _Function(node, kinds[node.name]).lines for node in functions}
    routines["divide"] = ["divide:", *(_DIVIDE_BY_HAND if isa == InstructionSet.V6M else _DIVIDE).split("|")]
    body: list[ast.stmt] = []
    for node in module.body:
        if not isinstance(node, ast.FunctionDef):
            body.append(node)
        elif not node.name.startswith("_"):
            listing = "\n".join(map(_encoded, _link(_label_of(node.name), routines)))
            words = ", ".join(hex(word) for _, words in assemble(listing, isa) for word in words)
            registers = ", ".join(f"r{number}" for number in range(len(node.args.args)))
            text = f"@micropython.asm_thumb\ndef {node.name}({registers}):\n data(2, {words})"
            body.append(ast.increment_lineno(ast.parse(text).body[0], node.lineno - 2))
    return ast.Module(body, [])


def _label_of(function: str) -> str:
    return f"function_{function}"


def _link(entry: str, routines: dict[str, list[str]]) -> list[str]:
    """Callers come before the routines that they call, so that every `bl` looks forward."""
    order: list[str] = []
    waiting = [entry]
    for name in waiting:
        order = [*(other for other in order if other != name), name]
        waiting += dict.fromkeys(line[3:-1] for line in routines[name] if line.startswith("bl "))
    return [f"bl {entry}>", "bl end>", *(line for name in order for line in routines[name]), "end:"]


def _encoded(line: str) -> str:
    """Spells out the four instructions that networks never use, and so the assembler does not know."""
    match line.split()[0], [int(number) for number in re.findall(r"\d+", line)]:
        case "ands" | "orrs" as mnemonic, [target, operand]:
            words = [(0x4000 if mnemonic == "ands" else 0x4300) | operand << 3 | target]
        case "str", [source, base, offset]:
            words = [0x6000 | offset << 4 | base << 3 | source]
        case "udiv", [target, dividend, divisor]:
            words = [0xFBB0 | dividend, 0xF0F0 | target << 8 | divisor]
        case _:
            return line
    return ".bytes " + "".join(word.to_bytes(2, "little").hex() for word in words)


class _Folder(ast.NodeTransformer):
    """Drops casts, works out constants, and spells `x += y` in full."""

    def __init__(self) -> None:
        self.constants: dict[str, ast.expr] = {}

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        is_constant = ast.unparse(node.value).startswith("const(")
        self.generic_visit(node)
        if is_constant:
            self.constants[ast.unparse(node.targets[0])] = node.value
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        value = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
        return self.generic_visit(ast.Assign([node.target], value))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self.constants.get(node.id, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return node.args[0] if ast.unparse(node.func) in _CASTS else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.USub):
            return self.visit(ast.copy_location(ast.BinOp(ast.Constant(0), ast.Sub(), node.operand), node))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match self.generic_visit(node):
            case ast.BinOp(_, ast.LShift() | ast.RShift(), ast.Constant(places)) if places not in range(32):
                raise NotIntegerCode(node, "a shift is from 0 to 31")
            case ast.BinOp(_, ast.FloorDiv(), ast.Constant(0)):
                raise NotIntegerCode(node, "it divides by zero")
            case ast.BinOp(ast.Constant(int(left)), op, ast.Constant(int(right))):
                return ast.Constant(_OPERATORS[type(op)][1](left, right))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match self.generic_visit(node):
            case ast.Subscript(_, ast.Constant(int(index))) if index < 0:
                raise NotIntegerCode(node, "a buffer has no end to count from")
        return node


class _Function:
    def __init__(self, node: ast.FunctionDef, kinds: Kinds) -> None:
        self.lines: list[str] = []
        self.labels = self.pushed = 0
        arguments = [argument.arg for argument in node.args.args]
        self.bytes = [name for name, kind in kinds.items() if kind == "ptr8"]
        self.variables = _busiest_first(node, arguments)
        if len(self.variables) > _MOST_VARIABLES:
            raise NotIntegerCode(node, f"it has more than {_MOST_VARIABLES} variables")
        frame = 4 * len(self.variables[4:])
        self.emit(
            f"{_label_of(node.name)}:", "push {r4, r5, r6, r7, lr}", *[f"sub sp, #{frame}"] * bool(frame)
        )
        for number, name in enumerate(arguments):
            self.store(ast.Name(name), number)
        # A result of more than 30 bits would be allocated, so a function without one returns 0.
        self.block(node.body if isinstance(node.body[-1], ast.Return) else [*node.body, ast.Return(None)])
        self.lines.pop()  # the jump to the very next line
        self.emit("return:", *[f"add sp, #{frame}"] * bool(frame), "pop {r4, r5, r6, r7, pc}")

    def emit(self, *lines: str) -> None:
        self.lines += lines

    def label(self) -> str:
        self.labels += 1
        return f"label{self.labels}"

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Assign(targets, value):
                    register = self.value(value, 0)
                    for target in targets:
                        self.store(target, register)
                case ast.If(test, body, orelse):
                    self.choose(test, 0, self.block, body, orelse)
                case ast.While(test, body, []):
                    again, done = self.label(), self.label()
                    self.emit(f"{again}:")
                    self.branch(test, False, done, 0)
                    self.block(body)
                    self.emit(f"b {again}<", f"{done}:")
                case ast.Return(value):
                    self.value_in(value or ast.Constant(0), 0)
                    self.emit("b return>")
                case ast.Expr(value):
                    if not isinstance(value, ast.Constant):
                        self.value(value, 0)
                case _:
                    raise NotIntegerCode(statement)

    def choose(
        self, test: ast.expr, free: int, compile_one: Callable[[Any], object], yes: Any, no: Any
    ) -> None:
        otherwise, done = self.label(), self.label()
        self.branch(test, False, otherwise, free)
        compile_one(yes)
        self.emit(*([f"b {done}>"] if no else []), f"{otherwise}:")
        compile_one(no)
        self.emit(f"{done}:")

    def branch(self, test: ast.expr, when: bool, target: str, free: int) -> None:
        """Jump forward to `target` if the truth of `test` is `when`. Registers from `free` up may be used."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                self.branch(operand, not when, target, free)
            case ast.BoolOp(op, [*others, last]):
                settles, past = isinstance(op, ast.Or), self.label()
                for other in others:
                    self.branch(other, settles, target if settles == when else past, free)
                self.branch(last, when, target, free)
                self.emit(f"{past}:")
            case ast.Compare(left, [op], [right]):
                first = self.value(left, free)
                second = _small(right, 256) or f"r{self.value(right, free + (first == free))}"
                self.emit(f"cmp r{first}, {second}", f"b{_CONDITIONS[type(op)][when]} {target}>")
            case _:
                self.emit(f"cmp r{self.value(test, free)}, #0", f"b{'ne' if when else 'eq'} {target}>")

    def store(self, target: ast.expr, register: int) -> None:
        if isinstance(target, ast.Subscript) and ast.unparse(target.value) in self.bytes:
            self.emit(f"strb r{register}, {self.byte_address(target, 1)}")
        elif isinstance(target, ast.Subscript):
            self.emit(f"str r{register}, {self.address(target, 1)}")
        elif (number := self.variables.index(ast.unparse(target))) < 4:
            self.emit(f"mov r{_SCRATCH + number}, r{register}")
        else:
            self.emit(f"str r{register}, [sp, #{4 * (number - 4)}]")

    def byte_address(self, item: ast.Subscript, free: int) -> str:
        index = self.value(item.slice, free)
        return f"[r{self.value(item.value, free + (index == free))}, r{index}]"

    def address(self, item: ast.Subscript, free: int) -> str:
        index, offset = item.slice, 0
        match index:
            case ast.Constant(int(number)) if 0 <= number < 32:
                return f"[r{self.value(item.value, free)}, #{4 * number}]"
            case ast.BinOp(left, ast.Add(), ast.Constant(int(number))) if 0 <= number < 32:
                index, offset = left, number
        self.emit(f"lsls r{free}, r{self.value(index, free)}, #2")
        self.emit(f"adds r{free}, r{free}, r{self.value(item.value, free + 1)}")
        return f"[r{free}, #{4 * offset}]"

    def value_in(self, node: ast.expr, register: int) -> None:
        if (found := self.value(node, register)) != register:
            self.emit(f"mov r{register}, r{found}")

    def value(self, node: ast.expr, free: int) -> int:
        """Returns the register that holds the result: `free`, or a variable's own."""
        if isinstance(node, ast.Name) and node.id in self.variables[:4]:
            return _SCRATCH + self.variables.index(node.id)
        if free >= _SCRATCH:
            raise NotIntegerCode(node, "it is nested too deeply, so name a part of the expression")
        match node:
            case ast.Name(name):
                self.emit(f"ldr r{free}, [sp, #{4 * (self.variables.index(name) - 4 + self.pushed)}]")
            case ast.Constant(int(number)) if abs(number) >> 31:
                raise NotIntegerCode(node, "it does not fit a signed word")
            case ast.Constant(int(number)) if -256 <= number < 0:
                self.emit(f"movs r{free}, #{~number}", f"mvns r{free}, r{free}")
            case ast.Constant(int(number)):
                self.emit(f"{'movs' if 0 <= number < 256 else 'li'} r{free}, #{int(number)}")
            case ast.Subscript(ast.Name(name)) if name in self.bytes:
                self.emit(f"ldrb r{free}, {self.byte_address(node, free)}")
            case ast.Subscript():
                self.emit(f"ldr r{free}, {self.address(node, free)}")
            case ast.BinOp(left, op, right):
                self.arithmetic(_OPERATORS[type(op)][0], left, right, free)
            case ast.IfExp(test, yes, no):
                self.choose(test, free, lambda part: self.value_in(part, free), yes, no)
            case ast.BoolOp(op, [*others, last]):
                done, settles = self.label(), "bne" if isinstance(op, ast.Or) else "beq"
                for operand in others:
                    self.value_in(operand, free)
                    self.emit(f"cmp r{free}, #0", f"{settles} {done}>")
                self.value_in(last, free)
                self.emit(f"{done}:")
            case ast.Compare(ops=[_]) | ast.UnaryOp(ast.Not()):
                self.value(ast.IfExp(node, ast.Constant(1), ast.Constant(0)), free)
            case ast.Call(ast.Name("abs"), [argument]):
                self.value_in(argument, free)
                self.emit(f"cmp r{free}, #0", "bge kept>", f"rsbs r{free}, r{free}, #0", "kept:")
            case ast.Call(ast.Name("min" | "max" as name), [first, second]):
                self.value_in(first, free)
                other, is_kept = self.value(second, free + 1), "ble" if name == "min" else "bge"
                self.emit(f"cmp r{free}, r{other}", f"{is_kept} kept>", f"mov r{free}, r{other}", "kept:")
            case ast.Call(ast.Name(name), arguments):
                self.call(_label_of(name), arguments, free)
            case _:
                raise NotIntegerCode(node)
        return free

    def arithmetic(self, mnemonic: str, left: ast.expr, right: ast.expr, free: int) -> None:
        is_sum = mnemonic in ("adds", "subs")
        if mnemonic == "divide":
            self.call(mnemonic, [left, right], free)
        elif mnemonic in ("lsls", "asrs") and (places := _small(right, 32)) and places != "#0":
            self.emit(f"{mnemonic} r{free}, r{self.value(left, free)}, {places}")
        elif is_sum and not _small(right, 256):
            first = self.value(left, free)
            self.emit(f"{mnemonic} r{free}, r{first}, r{self.value(right, free + (first == free))}")
        else:
            self.value_in(left, free)
            self.emit(
                f"{mnemonic} r{free}, {_small(right, 256) if is_sum else f'r{self.value(right, free + 1)}'}"
            )

    def call(self, name: str, arguments: list[ast.expr], free: int) -> None:
        live = ", ".join(f"r{number}" for number in range(free))
        if live:
            self.emit(f"push {{{live}}}")
        self.pushed += free
        for number, argument in enumerate(arguments):
            self.value_in(argument, number)
        self.emit(f"bl {name}>")
        self.pushed -= free
        if live:
            self.emit(f"mov r{free}, r0", f"pop {{{live}}}")


def _small(node: ast.expr, limit: int) -> str:
    """The operand for a constant that fits in an instruction, else nothing."""
    match node:
        case ast.Constant(int(number)) if 0 <= number < limit:
            return f"#{number:d}"
    return ""


def _busiest_first(function: ast.FunctionDef, arguments: list[str]) -> list[str]:
    """The function's variables, by how often they are used. A use in a loop counts twice."""
    loops = [node for node in ast.walk(function) if isinstance(node, ast.While)]
    names = [
        node for tree in (*function.body, *loops) for node in ast.walk(tree) if isinstance(node, ast.Name)
    ]
    variables = {*arguments, *(name.id for name in names if isinstance(name.ctx, ast.Store))}
    uses = Counter([*arguments, *(name.id for name in names if name.id in variables)])
    return [name for name, _ in uses.most_common()]
