"""Linking one board's firmware into a single small module.

On a board each module costs about 250 B of heap and a block of flash, and each name about 20 B.
So the modules share one namespace, settings are written in where they are used (the compiler
then drops what they rule out), and names that only the firmware uses become ones that the
board has in ROM anyway. So a traceback from a board names nothing: its exception is what counts.
"""

import ast
import io
import itertools
import socket
import string
from collections.abc import Iterator, Mapping, Sequence
from keyword import iskeyword
from typing import Any

from motewatch.image import module_source

# What users' programs and the host use by name.
EXPORTS = {
    ("head", "Head"): "Head",
    ("member", "Member"): "Member",
    ("boot", "run"): "run",
    ("boot", "start"): "start",
}
PUBLIC = {
    "on_alert", "watchdog", "poll", "wait_ms", "arrived", "node", "packets", "end_round",
    "count", "column", "amount", "set", "value", "joined", "report", "drill", "interval",
    "columns", "deep_sleep", "ping", "milliseconds", "run", "r0", "r1", "r2", "r3",
}  # fmt: skip

# Methods of MicroPython's own objects, which some of ours share a name with.
_BUILT_IN = {"feed", "active", "digest"}.union(
    *map(dir, (bytearray, str, list, dict, io.BytesIO, socket.socket))
)
_MOST_ARGUMENTS = 12


def link(
    entry: str, architectures: Mapping[str, str], settings: dict[str, Any], free_names: Sequence[str]
) -> str:
    """The source of `entry` and of all that it imports, each module for its architecture or, with none, left out.

    `free_names` are those in the board's ROM, which cost no heap. STATE stays a variable,
    so that a trial can keep its hands off the board's queue.
    """
    trees: dict[str, ast.Module] = {}
    _load(entry, architectures, trees)
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    radios = [settings[name] for name in ("RADIO", "UPLINK") if settings.get(name)]
    kept = (
        PUBLIC
        | _BUILT_IN
        | set(_reached_by_text(nodes))
        | {name for _, options in radios for name in options}
    )
    taken = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg", "name")}
    names = dict.fromkeys([*free_names, *_short_names()])
    short = [name for name in names if name not in taken and name[0] != "_" and not iskeyword(name)]
    arguments, short = short[:_MOST_ARGUMENTS], short[_MOST_ARGUMENTS:]

    # Attributes and globals are apart, so they can use the same names.
    ours = dict.fromkeys(name for name in _attributes(nodes) if name not in kept)
    attributes = dict(zip(ours, short, strict=False))
    symbols, spare = {}, iter(short)
    for module, tree in trees.items():
        for name, is_constant in _globals(tree):
            # A constant whose name starts with an underscore costs nothing at all.
            symbols[module, name] = f"_{module}_{name}" if is_constant else next(spare)
    parts = [f"STATE = {settings['STATE']!r}"]
    for module, tree in trees.items():
        renamer = _Renamer(module, tree, symbols | EXPORTS, attributes, settings)
        renamer.arguments, renamer.kept = arguments, kept
        parts.append(ast.unparse(renamer.visit(tree)))
    return _without_unused(ast.parse("\n".join(parts)))


def _without_unused(tree: ast.Module) -> str:
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | set(EXPORTS.values())
    kept = [node for node in tree.body if not isinstance(node, ast.FunctionDef) or node.name in used]
    return ast.unparse(tree) if kept == tree.body else _without_unused(ast.Module(kept, []))


def _load(module: str, architectures: Mapping[str, str], trees: dict[str, ast.Module]) -> None:
    """Add a module to `trees`, after those that it imports."""
    if module not in trees and architectures[module]:
        tree = ast.parse(module_source(module, architectures[module]))
        for imported, _ in _imports(tree).values():
            _load(imported, architectures, trees)
        trees[module] = tree


def _imports(tree: ast.Module) -> dict[str, tuple[str, str]]:
    """For each name taken from `mote`: its module, and its name there, which is empty for a whole module."""
    found: dict[str, tuple[str, str]] = {}
    for node in filter(_is_ours, ast.walk(tree)):
        assert isinstance(node, ast.ImportFrom)
        module = str(node.module).partition(".")[2]
        found |= {a.asname or a.name: (module, a.name) if module else (a.name, "") for a in node.names}
    return found


def _is_ours(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] == "mote"


def _short_names() -> Iterator[str]:
    for length in (1, 2):
        yield from map("".join, itertools.product(string.ascii_letters, repeat=length))


def _reached_by_text(nodes: list[ast.AST]) -> Iterator[str]:
    """Names in strings and keyword arguments, and those of MicroPython's own modules."""
    built_in_modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif isinstance(node, ast.Attribute) and ast.unparse(node).split(".")[0] in built_in_modules:
            yield node.attr


def _attributes(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            yield from (f.name for f in node.body if isinstance(f, ast.FunctionDef) and f.name[:2] != "__")
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr


def _globals(tree: ast.Module) -> Iterator[tuple[str, bool]]:
    """Each name that the module defines, and whether it is a constant."""
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield statement.name, False
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            is_constant = ast.unparse(statement.value).startswith("const(")
            yield from ((name, is_constant) for name in _assigned(statement))


def _assigned(tree: ast.AST) -> list[str]:
    return [
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def _is_true_setting(node: ast.expr) -> bool:
    """Such as a radio's, which would else be built anew each time that it is tested."""
    return isinstance(node, ast.Tuple) and bool(node.elts)


class _Renamer(ast.NodeTransformer):
    arguments: list[str]
    kept: set[str]

    def __init__(
        self,
        module: str,
        tree: ast.Module,
        symbols: dict[tuple[str, str], str],
        attributes: dict[str, str],
        settings: dict[str, Any],
    ) -> None:
        self.symbols, self.attributes, self.settings = symbols, attributes, settings
        self.origins = {name: (module, name) for name, _ in _globals(tree)} | _imports(tree)
        self.locals: dict[str, str] = {}
        self.is_in_class = False

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        return ast.Pass() if _is_ours(node) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        """So that `if settings.X and y` is dropped as `if settings.X` is."""
        self.generic_visit(node)
        first = node.values[0]
        if isinstance(node.op, ast.And) and _is_true_setting(first):
            return node.values[1] if len(node.values) == 2 else ast.BoolOp(node.op, node.values[1:])
        return (
            first
            if isinstance(node.op, ast.And) and isinstance(first, ast.Constant) and not first.value
            else node
        )

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if _is_true_setting(node.test):
            return node.body
        if isinstance(node.test, ast.Constant):
            return (node.body if node.test.value else node.orelse) or ast.Pass()
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.name, self.is_in_class = self._variable(node.name), True
        self.generic_visit(node)
        self.is_in_class = False
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name = (
            self.attributes.get(node.name, node.name) if self.is_in_class else self._variable(node.name)
        )
        arguments = [argument.arg for argument in node.args.args]
        declared = {name for child in ast.walk(node) if isinstance(child, ast.Global) for name in child.names}
        self.locals = {name: name for name in {*arguments, *_assigned(node)} - declared}
        self.locals |= zip(
            [name for name in arguments if name not in self.kept | {"self"}], self.arguments, strict=False
        )
        self.generic_visit(node)
        self.locals = {}
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.arg = self._variable(node.arg)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        node.id = self._variable(node.id)
        return node

    def visit_Global(self, node: ast.Global) -> ast.AST:
        return ast.Global([self._variable(name) for name in node.names])

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = ast.unparse(node.value)
        module, name = self.origins.get(owner, ("", "?"))
        if name or owner in self.locals:
            node.attr = self.attributes.get(node.attr, node.attr)
            return self.generic_visit(node)
        if module != "settings" or node.attr == "STATE":
            return ast.Name(self.symbols.get((module, node.attr), node.attr), node.ctx)
        # `repr` keeps the operator's names and passwords text, whatever is in them.
        return ast.parse(repr(self.settings[node.attr]), mode="eval").body

    def _variable(self, name: str) -> str:
        """A name from a module that is left out stays as it is: only code that never runs uses it."""
        return self.locals.get(name) or self.symbols.get(self.origins.get(name, ("", "")), name)
