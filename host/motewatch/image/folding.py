"""Dropping the code that a board's settings rule out."""

import ast
from typing import Any


def fold(tree: ast.Module, values: dict[ast.AST, Any]) -> ast.Module:
    """`values` are those of the expressions that stand for settings. Docstrings go too."""
    tree = _Folder(values).visit(tree)
    for node in ast.walk(tree):
        for part in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, part, None), list):
                is_needed = block and part != "orelse" and node is not tree
                block[:] = _effective(block) or [ast.Pass()] * bool(is_needed)
    return tree


def _effective(block: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that can run, and do something."""
    kept = []
    for place, node in enumerate(block, 1):
        if not isinstance(node, ast.Pass) and not (
            isinstance(node, ast.Expr) and type(node.value) is ast.Constant
        ):
            kept.append(node)
        if isinstance(node, ast.Return) and _can_go(block[place:]):
            break
    return kept


def _can_go(unreached: list[ast.stmt]) -> bool:
    """Some statements say something of the whole function, even where they never run."""
    lasting = (ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
    return not any(isinstance(node, lasting) for statement in unreached for node in ast.walk(statement))


class _Folder(ast.NodeTransformer):
    def __init__(self, values: dict[ast.AST, Any]) -> None:
        self.values = values

    def known(self, value: object) -> ast.AST:
        self.values[node := ast.parse(repr(value), mode="eval").body] = value
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        is_known = isinstance(node.op, ast.Not) and node.operand in self.values
        return self.known(not self.values[node.operand]) if is_known else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match self.generic_visit(node):
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]) if {left, right} <= {
                *self.values
            }:
                return self.known((self.values[left] == self.values[right]) == isinstance(op, ast.Eq))
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        while len(node.values) > 1 and node.values[0] in self.values:
            if bool(self.values[node.values[0]]) == isinstance(node.op, ast.Or):
                return node.values[0]
            del node.values[0]
        return node if len(node.values) > 1 else node.values[0]

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if node.test not in self.values:
            return node
        return node.body if self.values[node.test] else node.orelse

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if node.test not in self.values:
            return node
        kept, dropped = (node.body, node.orelse) if self.values[node.test] else (node.orelse, node.body)
        return (kept or ast.Pass()) if _can_go(dropped) else node
