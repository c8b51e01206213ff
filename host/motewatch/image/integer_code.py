"""Integer code: the part of viper that `thumb` compiles. Whatever is not listed here is refused.

A module holds constants and functions. A function has at most four annotated arguments, and uses
assignments, `if`, `while`, `return`, `abs`, `min`, `max`, the operators below and calls within its module,
without recursion. Buffers are `ptr8`, `ptr32`, or an `object` that `ptr32()` casts.

As in viper, nothing is checked while it runs. It does what CPython does provided that every value stays
under 2**31 in size, indices are in range and not negative, shifts are from 0 to 31, and no divisor is 0.
"""

import ast
from graphlib import CycleError, TopologicalSorter

MOST_ARGUMENTS = 4
_ARITHMETIC = (
    ast.Add,
    ast.Sub,
    ast.Mult,
    ast.FloorDiv,
    ast.LShift,
    ast.RShift,
    ast.BitAnd,
    ast.BitOr,
    ast.BitXor,
)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_BUILT_INS = {
    "abs": ["int"],
    "int": ["int"],
    "min": ["int", "int"],
    "max": ["int", "int"],
    "ptr32": ["ptr32"],
}
_RESERVED = {*_BUILT_INS, "const"}
_BUFFERS = ("ptr8", "ptr32")

Kinds = dict[str, str]  # of each variable: "int", "ptr8", "ptr32" or "object"


class NotIntegerCode(ValueError):
    def __init__(self, node: ast.AST, reason: str = "integer code has no such thing") -> None:
        line = f" on line {node.lineno}" if hasattr(node, "lineno") else ""
        super().__init__(f"Cannot compile `{ast.unparse(node).splitlines()[0]}`{line}: {reason}.")


def check(module: ast.Module) -> dict[str, Kinds]:
    """The variables of each function."""
    constants: set[str] = set()
    functions: dict[str, ast.FunctionDef] = {}
    for statement in module.body:
        taken = {*constants, *functions, *_RESERVED}
        match statement:
            case ast.Expr(ast.Constant(str())):
                pass
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("const"), [value], [])) if name not in taken:
                _check_constant(value, constants)
                constants.add(name)
            case ast.FunctionDef(name) if name not in taken:
                functions[name] = statement
            case _:
                raise NotIntegerCode(
                    statement, "a module holds only constants and functions, each named once"
                )
    checked = {name: _Checker(node, constants, functions) for name, node in functions.items()}
    try:
        TopologicalSorter({name: checker.callees for name, checker in checked.items()}).prepare()
    except CycleError as error:
        raise NotIntegerCode(functions[error.args[1][0]], "it calls itself") from None
    return {name: checker.kinds for name, checker in checked.items()}


def _check_constant(value: ast.expr, constants: set[str]) -> None:
    match value:
        case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
            _check_constant(left, constants)
            _check_constant(right, constants)
        case ast.UnaryOp(ast.USub(), operand):
            _check_constant(operand, constants)
        case ast.Name(name) if name in constants:
            pass
        case ast.Constant(int()):
            pass
        case _:
            raise NotIntegerCode(value, "it is no constant")


def _signature(function: ast.FunctionDef) -> tuple[Kinds, str]:
    """The kinds of its arguments and of its result, which is "None" if it has none."""
    given = function.args
    if given.posonlyargs or given.vararg or given.kwonlyargs or given.kwarg or given.defaults:
        raise NotIntegerCode(function, "its arguments must be plain ones")
    if {*map(ast.unparse, function.decorator_list)} - {"micropython.viper"}:
        raise NotIntegerCode(function, "viper is the only decorator")
    if len(given.args) > MOST_ARGUMENTS:
        raise NotIntegerCode(function, f"it has more than {MOST_ARGUMENTS} arguments")
    kinds = {each.arg: ast.unparse(each.annotation) if each.annotation else "" for each in given.args}
    result = ast.unparse(function.returns) if function.returns else "None"
    if {*kinds.values()} - {"int", "object", *_BUFFERS} or result not in ("int", "bool", "None"):
        raise NotIntegerCode(function, "it takes int, ptr8, ptr32 or object, and returns int, bool or None")
    return kinds, result.replace("bool", "int")


class _Checker:
    def __init__(
        self, function: ast.FunctionDef, constants: set[str], functions: dict[str, ast.FunctionDef]
    ) -> None:
        self.constants, self.functions = constants, functions
        self.callees: set[str] = set()
        self.kinds: Kinds = {}
        self.assigned: set[str] = set()  # on every way to the statement in hand
        arguments, self.result = _signature(function)
        for name, kind in arguments.items():
            self.bind(name, kind, function)
        if self.block(function.body) and self.result != "None":
            raise NotIntegerCode(function, "it can end without a result")

    def bind(self, name: str, kind: str, place: ast.AST) -> None:
        if name in self.constants or name in self.functions or name in _RESERVED:
            raise NotIntegerCode(place, f"{name} names something else already")
        if self.kinds.setdefault(name, kind) != kind or kind == "None":
            raise NotIntegerCode(place, f"{name} cannot become {kind}")
        self.assigned.add(name)

    def block(self, statements: list[ast.stmt]) -> bool:
        """Whether its end can be reached."""
        return all([self.statement(statement) for statement in statements])  # noqa: C419  (check them all)

    def statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.Assign(targets, value):
                kind = self.kind(value)
                for target in targets:
                    if isinstance(target, ast.Name):
                        self.bind(target.id, kind, node)
                    else:
                        self.expect("int", target, value)
            case ast.AugAssign(target, op, value) if isinstance(op, _ARITHMETIC):
                self.expect("int", target, value)
                if isinstance(target, ast.Name):
                    self.bind(target.id, "int", node)
                elif isinstance(target, ast.Subscript) and self.may_move(target.slice, value):
                    raise NotIntegerCode(node, "a call may change the index, so give that a name first")
            case ast.If(test, body, orelse):
                self.expect("int", test)
                before, after = self.assigned, []
                for branch in (body, orelse):
                    self.assigned = set(before)
                    after += [self.assigned] if self.block(branch) else []
                self.assigned = set.intersection(*after) if after else before
                return bool(after)
            case ast.While(test, body, []):
                self.expect("int", test)
                before = set(self.assigned)
                self.block(body)
                self.assigned = before
                return not (isinstance(test, ast.Constant) and test.value)
            case ast.Return(value):
                if value or self.result != "None":
                    self.expect(self.result, value or ast.Constant(None))
                return False
            case ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(ast.Call() as call):
                self.kind(call)
            case _:
                raise NotIntegerCode(node)
        return True

    def may_move(self, index: ast.expr, value: ast.expr) -> bool:
        """`w[index] += value` works out its index twice, before the value and after it."""

        def has_call(tree: ast.expr) -> bool:
            return any(isinstance(node, ast.Name) and node.id in self.functions for node in ast.walk(tree))

        reads_memory = any(isinstance(node, ast.Subscript) for node in ast.walk(index))
        return has_call(index) or (reads_memory and has_call(value))

    def expect(self, wanted: str, *nodes: ast.expr) -> None:
        for node in nodes:
            if (kind := self.kind(node)) != wanted and not (kind == "object" and wanted in _BUFFERS):
                raise NotIntegerCode(node, f"it is {kind}, where {wanted} is needed")

    def kind(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int()):
                pass
            case ast.Name(name) if name in self.assigned:
                return self.kinds[name]
            case ast.Name(name):
                if name not in self.constants:
                    raise NotIntegerCode(node, "it may have no value here")
            case ast.Subscript(buffer, index):
                if self.kind(buffer) not in _BUFFERS:
                    raise NotIntegerCode(node, "only a ptr8 or a ptr32 has items")
                self.expect("int", index)
            case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
                self.expect("int", left, right)
            case ast.Compare(left, [op], [right]) if isinstance(op, _COMPARISONS):
                self.expect("int", left, right)
            case ast.UnaryOp(ast.USub() | ast.Not(), operand):
                self.expect("int", operand)
            case ast.BoolOp(_, values):
                self.expect("int", *values)
            case ast.IfExp(test, yes, no):
                self.expect("int", test, yes, no)
            case ast.Call(ast.Name(name), arguments, []) if name in _BUILT_INS or name in self.functions:
                return self.call(node, name, arguments)
            case _:
                raise NotIntegerCode(node)
        return "int"

    def call(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> str:
        if name in self.functions:
            self.callees.add(name)
            kinds, result = _signature(self.functions[name])
            wanted = list(kinds.values())
        else:
            wanted, result = _BUILT_INS[name], _BUILT_INS[name][0]
        if len(arguments) != len(wanted):
            raise NotIntegerCode(node, f"{name} takes {len(wanted)} arguments")
        for kind, argument in zip(wanted, arguments, strict=True):
            self.expect(kind, argument)
        return result
