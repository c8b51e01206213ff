"""Which variable each name in a module stands for, by Python's rules of scope."""

import ast
from dataclasses import dataclass, field

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Variable:
    name: str
    scope: ast.AST  # the module, class, function or comprehension that it belongs to
    bindings: list[ast.AST] = field(default_factory=list)  # none, for a built-in
    uses: list[ast.AST] = field(default_factory=list)  # all that spells it, its bindings too

    def rename(self, name: str) -> None:
        for node in self.uses:
            match node:
                case ast.Name():
                    node.id = name
                case ast.arg():
                    node.arg = name
                case ast.alias():
                    node.asname = None if name == node.name else name
                case ast.Global() | ast.Nonlocal():
                    node.names = [name if each == self.name else each for each in node.names]
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
                    node.name = name
        self.name = name


def variables_of(module: ast.Module) -> list[Variable]:
    reader = _Reader(module)
    found: dict[tuple[ast.AST, str], Variable] = {}
    for scope, name, node, binds in reader.mentions:
        owner = scope.owner(name)
        variable = found.setdefault((owner, name), Variable(name, owner))
        variable.uses.append(node)
        variable.bindings += [node] if binds else []
    for variable in found.values():
        outer = found.get((module, variable.name))
        is_read = len(variable.uses) > len(variable.bindings)
        # Until a class has bound a name, reading it gives the global one.
        if isinstance(variable.scope, ast.ClassDef) and is_read and outer and outer.bindings:
            raise ValueError(
                f"`{variable.name}` in class {variable.scope.name} may be the global of that name."
            )
    return list(found.values())


@dataclass(eq=False)
class _Scope:
    node: ast.AST
    parent: "_Scope | None"
    bound: set[str] = field(default_factory=set)
    declared: dict[str, type] = field(default_factory=dict)  # Global or Nonlocal

    def owner(self, name: str) -> ast.AST:
        scope, is_global = self, False
        while scope.parent:
            # What a class binds cannot be seen from the functions inside it.
            if scope is self or not isinstance(scope.node, ast.ClassDef):
                is_global = is_global or scope.declared.get(name) is ast.Global
                if name in scope.bound and name not in scope.declared and not is_global:
                    break
            scope = scope.parent
        return scope.node


class _Reader(ast.NodeVisitor):
    def __init__(self, module: ast.Module) -> None:
        self.scope = _Scope(module, None)
        self.mentions: list[tuple[_Scope, str, ast.AST, bool]] = []
        self.visit(module)

    def note(self, name: str, node: ast.AST, binds: bool = True) -> None:
        self.scope.bound |= {name} if binds else set()
        self.mentions.append((self.scope, name, node, binds))

    def enter(self, node: ast.AST, outside: list[ast.expr | None], inside: list[ast.AST]) -> None:
        for part in filter(None, outside):
            self.visit(part)
        outer, self.scope = self.scope, _Scope(node, self.scope)
        for child in inside:
            self.visit(child)
        self.scope = outer

    def visit_Name(self, node: ast.Name) -> None:
        self.note(node.id, node, not isinstance(node.ctx, ast.Load))

    def visit_arg(self, node: ast.arg) -> None:
        self.note(node.arg, node)

    def visit_alias(self, node: ast.alias) -> None:
        if node.name == "*" or ("." in node.name and not node.asname):
            raise ValueError(
                f"Cannot link the import of `{node.name}`. Import each thing under a plain name."
            )
        self.note(node.asname or node.name, node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        if node.name:
            self.note(node.name, node)
        self.generic_visit(node)

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> None:
        for name in node.names:
            self.scope.declared[name] = type(node)
            self.note(name, node, False)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        inner = self.scope
        while isinstance(self.scope.node, _COMPREHENSIONS) and self.scope.parent:
            self.scope = self.scope.parent
        self.visit(node.target)
        self.scope = inner

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.note(node.name, node)
        self.enter(node, [*node.decorator_list, *node.bases], [*node.body])

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.note(node.name, node)
        self._function(node, [*node.decorator_list, node.returns], [*node.body])

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._function(node, [], [node.body])

    def _function(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda,
        outside: list[ast.expr | None],
        body: list[ast.AST],
    ) -> None:
        arguments = [child for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)]
        outside += [*node.args.defaults, *node.args.kw_defaults, *(each.annotation for each in arguments)]
        self.enter(node, outside, [*arguments, *body])

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        first = node.generators[0]
        rest = [child for child in ast.iter_child_nodes(node) if child is not first]
        self.enter(node, [first.iter], [first.target, *first.ifs, *rest])

    visit_Nonlocal = visit_Global
    visit_AsyncFunctionDef = visit_FunctionDef
    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
