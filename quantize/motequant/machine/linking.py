"""Compiling a function and all that it calls into one piece of machine code."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from motequant.machine.language import Function, Module, NotIntegerCode, check
from motequant.machine.library import library
from motequant.machine.program import Operation, Processor
from motequant.machine.registers import allocate
from motequant.machine.tidying import fitted, straightened, without_repeats
from motequant.machine.translation import Translation

LARGEST_FRAME = 1016  # bytes. The short offsets of Thumb and Xtensa reach no further


@dataclass(frozen=True, eq=False)
class Routine:
    """A compiled function. It takes its arguments in registers, and has its words of the frame at fixed places."""

    lines: tuple[str, ...]
    changed: frozenset[str]  # the registers that it and its callees may change
    frame: int = 0  # the bytes of stack that they use
    callees: tuple[tuple[str, "Routine"], ...] = ()

    def with_callees(self) -> dict[str, "Routine"]:
        """Each after all that call it, so that every call looks forward."""
        order: dict[str, Routine] = {}
        for name, callee in self.callees:
            for later, routine in {name: callee, **callee.with_callees()}.items():
                order[later] = order.pop(later, routine)
        return order


class Compiler:
    """Of one module. It may also call the routines in `given`."""

    def __init__(
        self, module: Module, processor: Processor, given: Mapping[str, Routine] | None = None
    ) -> None:
        self.module, self.processor, self._routines = module, processor, dict(given or {})

    def routine(self, name: str) -> Routine:
        if name not in self.module.functions and name not in self._routines:
            return _library(self.processor).routine(name)
        if name not in self._routines:
            self._routines[name] = self._compile(self.module.functions[name], is_entry=False)
        return self._routines[name]

    def entry(self, name: str, workspace: int = 0) -> list[str]:
        """The assembly of a function that MicroPython calls. `workspace` is the size of its work area."""
        function = self.module.functions[name]
        main = self._compile(function, is_entry=True)
        if main.frame + workspace > LARGEST_FRAME:
            raise NotIntegerCode(function.node, "it has too many variables")
        lines = self.processor.enclose(list(main.lines), set(main.changed), main.frame + workspace)
        for label, routine in main.with_callees().items():
            lines += [".align", f"{label}:", *routine.lines]
        return self.processor.polish(lines)

    def _compile(self, function: Function, is_entry: bool) -> Routine:
        processor = self.processor
        operations = straightened(
            Translation(function, self.module.constants, processor, is_entry).operations
        )
        callees = {each.label: self.routine(each.label) for each in operations if each.name == "call"}
        result = [processor.arguments[0]] * (is_entry or function.result != "None")
        operations, address = fitted(without_repeats(operations), processor), processor.link
        if not is_entry and (callees or len(operations) > processor.longest_leaf):
            operations.insert(0, Operation("move", address := "%link", (processor.link,)))
        operations.append(Operation("return", "", (address, *result)))
        spoilt = {name: {*callee.changed, processor.link} for name, callee in callees.items()}
        frame = max((callee.frame for callee in callees.values()), default=0)
        operations, frame = allocate(operations, processor, spoilt, frame)
        if frame > LARGEST_FRAME:
            raise NotIntegerCode(function.node, "it has too many variables")
        changed = frozenset(each.target for each in operations).union(*spoilt.values())
        lines = self._assembly(straightened(operations)[: -1 if is_entry else None], frame)
        return Routine(tuple(lines), changed, frame, tuple(callees.items()))

    def _assembly(self, operations: list[Operation], frame: int) -> Iterator[str]:
        passed = set()
        for operation in operations:
            if operation.name == "label":
                passed.add(operation.label)
                yield f"{operation.label}:"
                continue
            if operation.name == "workspace":  # it lies above the variables
                operation = replace(operation, operands=(frame + int(operation.operands[0]),))
            elif operation.label:
                operation = replace(operation, label=operation.label + "><"[operation.label in passed])
            lines = self.processor.select(operation)
            assert lines is not None, operation
            yield from lines


@lru_cache
def _library(processor: Processor) -> Compiler:
    return Compiler(check(ast.parse(library("high_word" in processor.extras)), is_raw=True), processor)
