"""Making operations fit a processor, and dropping those that do nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from motequant.machine.program import ADDRESS, OPPOSITES, Operand, Operation, Processor


def fitted(operations: list[Operation], processor: Processor) -> list[Operation]:
    """Numbers that no instruction can hold go into variables first."""
    names = (f"%number{number}" for number in count())

    def fit(operation: Operation) -> Iterator[Operation]:
        def made(name: str, *operands: Operand) -> Iterator[Operation]:
            return fit(Operation(name, spare, operands, weight=operation.weight))

        if operation.name == "label" or processor.select(operation) is not None:
            yield operation
            return
        spare, operands = next(names), list(operation.operands)
        has_address = operation.name in ("load", "store")
        numbers = [
            at for at, each in enumerate(operands[: -1 if has_address else None]) if isinstance(each, int)
        ]
        if numbers:
            yield from made("move", operands[numbers[0]])
            operands[numbers[0]] = spare
        else:
            assert has_address, operation
            yield from made("add", *operands[-2:])
            operands[-2:] = spare, 0
        yield from fit(replace(operation, operands=tuple(operands)))

    return [part for operation in operations for part in fit(operation)]


def straightened(operations: list[Operation]) -> list[Operation]:
    """Without jumps to jumps or to the next line, branches over a jump, and code that is never reached."""
    while True:
        places = {each.label: at for at, each in enumerate(operations) if each.name == "label"}
        wanted = {each.label for each in operations if each.name != "label"}
        kept: list[Operation] = []
        for at, operation in enumerate(operations):
            if operation.name == "label":
                kept += [operation] * (operation.label in wanted)
                continue
            if kept and kept[-1].name == "jump":
                continue
            if operation.name in ("jump", "branch"):
                if _falls_to(operations, at, places[operation.label]):
                    continue
                following = (each for each in operations[places[operation.label] :] if each.name != "label")
                onward = next(following, None)
                if onward and onward.name == "jump" and places[onward.label] > places[operation.label]:
                    operation = replace(operation, label=onward.label)
                    wanted.add(onward.label)
            last = kept[-1] if kept else operation
            if (last.name, operation.name) == ("branch", "jump") and _falls_to(
                operations, at, places[last.label]
            ):
                operation = replace(kept.pop(), detail=OPPOSITES[last.detail], label=operation.label)
            kept.append(operation)
        if kept == operations:
            return kept
        operations = kept


def _falls_to(operations: list[Operation], here: int, there: int) -> bool:
    return there > here and all(operations[at].name == "label" for at in range(here + 1, there))


def without_repeats(operations: list[Operation]) -> list[Operation]:
    """Between labels and calls, an address is worked out once."""
    known: dict[tuple[str, tuple[Operand, ...]], str] = {}
    copies: dict[Operand, Operand] = {}
    kept = []
    for operation in operations:
        if operation.name in ("label", "call"):
            known, copies = {}, {}
        operation = replace(operation, operands=tuple(copies.get(each, each) for each in operation.operands))
        target, key = operation.target, (operation.name, operation.operands)
        earlier = known.get(key)
        known = {each: holder for each, holder in known.items() if target not in (holder, *each[1])}
        copies = {copy: source for copy, source in copies.items() if target not in (copy, source)}
        if operation.detail == ADDRESS and earlier:
            operation, copies[target] = replace(operation, name="move", operands=(earlier,)), earlier
        elif operation.detail == ADDRESS:
            known[key] = target
        kept.append(operation)
    return kept
