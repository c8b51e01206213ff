"""Giving each variable a register, by colouring the graph of those that are needed at the same time.

There is no recursion, so a call spoils only the registers that its callee is known to change, and each
variable that finds no register has a fixed word in the entry's one stack frame.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from motequant.machine.program import COMMUTATIVE, Operation, Processor

Graph = dict[str, set[str]]
_COPY = "@"  # follows the name of a spilt variable, in that of a copy which is loaded for a while
_RELOADED = "%reloaded"  # these live for one operation, so spilling them would gain nothing


def allocate(
    operations: list[Operation], processor: Processor, spoilt: Mapping[str, set[str]], frame: int
) -> tuple[list[Operation], int]:
    """`spoilt` is by callee, and `frame` the bytes of stack that they use. Returns it with this function's."""
    slots: dict[str, int] = {}
    crowded: set[str] = set()  # spilt variables that cannot even keep a register from one use to the next
    while True:
        kept, graph = _conflicts(list(_spilt(operations, slots, crowded, processor.stack)), processor, spoilt)
        colours, homeless = _colour(kept, graph, processor)
        if not homeless:
            placed = (_renamed(operation, colours) for operation in kept)
            useful = [each for each in placed if (each.name, each.operands) != ("move", (each.target,))]
            return useful, frame + 4 * len(slots)
        for name in homeless:
            variable, is_copy, _ = name.partition(_COPY)
            if is_copy:
                crowded.add(variable)
            else:
                slots[variable] = frame + 4 * len(slots)


def _needed_after(operations: list[Operation]) -> list[frozenset[str]]:
    """A result that is not needed makes no need of its operands."""
    at_label: dict[str, frozenset[str]] = defaultdict(frozenset)
    while True:
        before, needed, found = dict(at_label), frozenset[str](), []
        for operation in reversed(operations):
            if operation.name == "jump":
                needed = at_label[operation.label]
            elif operation.name == "branch":
                needed |= at_label[operation.label]
            found.append(needed)
            if operation.name == "label":
                at_label[operation.label] = needed
            elif _matters(operation, needed):
                needed = needed.difference([operation.target]).union(operation.reads)
        if at_label == before:
            return found[::-1]


def _matters(operation: Operation, needed: frozenset[str]) -> bool:
    return not operation.target or operation.name == "call" or operation.target in needed


def _conflicts(
    operations: list[Operation], processor: Processor, spoilt: Mapping[str, set[str]]
) -> tuple[list[Operation], Graph]:
    """The operations that matter, and the variables and registers that cannot be one."""
    graph: Graph = defaultdict(set)
    kept = []
    for operation, needed in zip(operations, _needed_after(operations), strict=True):
        if not _matters(operation, needed):
            continue
        kept.append(operation)
        if not operation.target:
            continue
        others = set(needed)
        if operation.name == "move":
            others.difference_update(operation.reads)
        elif operation.name in processor.in_place and operation.name not in COMMUTATIVE:
            others.update(operation.reads[1:])
        others.discard(operation.target)
        for written in {operation.target, *spoilt.get(operation.label, ())}:
            graph[written] |= others - {written}
            for other in others - {written}:
                graph[other].add(written)
    return kept, graph


def _is_variable(name: str) -> bool:
    return name[0] in "$%"


def _colour(
    operations: list[Operation], graph: Graph, processor: Processor
) -> tuple[dict[str, str], list[str]]:
    """Each variable's register, and the variables that get none."""
    uses: Counter[str] = Counter()
    partners: dict[str, Counter[str]] = defaultdict(Counter)  # sharing a register with one saves a move
    for operation in operations:
        for name in filter(None, (operation.target, *operation.reads)):
            uses[name] += 10**9 if name.startswith(_RELOADED) else operation.weight
        if operation.name in ("move", "add", *processor.in_place):
            for source in operation.reads[: 2 if operation.name in COMMUTATIVE else 1]:
                saving = operation.weight * (1 if operation.name == "add" else 4)
                partners[operation.target][source] += saving
                partners[source][operation.target] += saving
    colours, homeless = {register: register for register in processor.registers}, []
    for name in _order([name for name in uses if _is_variable(name)], graph, uses, processor):
        taken = {colours.get(other) for other in graph[name]}
        worth: Counter[str | None] = Counter()
        for partner, saving in partners[name].items():
            worth[colours.get(partner)] += 4 * saving
            for further in partners[partner] if partner not in colours else ():
                worth[colours.get(further)] += saving
        # Leave a neighbour the register that it is waiting for.
        for other in graph[name].difference(colours):
            for partner, saving in partners[other].items():
                worth[colours.get(partner)] -= saving
        if free := [register for register in processor.registers if register not in taken]:
            colours[name] = max(free, key=worth.__getitem__)
        else:
            homeless.append(name)
    return colours, homeless


def _order(variables: list[str], graph: Graph, uses: Counter[str], processor: Processor) -> list[str]:
    """Last come those that are sure to find a register, and then the least missed of the rest."""
    rivals = {*variables, *processor.registers}
    degrees = {name: len(graph[name] & rivals) for name in sorted(variables, key=uses.__getitem__)}
    order = []
    while degrees:
        easy = [name for name, degree in degrees.items() if degree < len(processor.registers)]
        for name in easy or [min(degrees, key=lambda name: uses[name] / degrees[name])]:
            order.append(name)
            del degrees[name]
            for other in graph[name] & degrees.keys():
                degrees[other] -= 1
    return order[::-1]


def _renamed(operation: Operation, names: Mapping[str, str]) -> Operation:
    operands = tuple(names.get(each, each) if isinstance(each, str) else each for each in operation.operands)
    return replace(operation, target=names.get(operation.target, operation.target), operands=operands)


def _spilt(
    operations: list[Operation], slots: dict[str, int], crowded: set[str], stack: str
) -> Iterator[Operation]:
    copies: dict[str, str] = {}
    for number, operation in enumerate(operations):
        stand_ins = {}
        for name in filter(slots.__contains__, dict.fromkeys((*operation.reads, operation.target))):
            stand_ins[name] = (
                copies.get(name) or (_RELOADED + name if name in crowded else name + _COPY) + f"#{number}"
            )
            if name in operation.reads and name not in copies:
                yield Operation(
                    "load", stand_ins[name], (stack, slots[name]), "ptr32", weight=operation.weight
                )
        yield _renamed(operation, stand_ins) if stand_ins else operation
        if operation.target in slots:
            place = (stand_ins[operation.target], stack, slots[operation.target])
            yield Operation("store", "", place, "ptr32", weight=operation.weight)
        copies |= {name: copy for name, copy in stand_ins.items() if name not in crowded}
        if operation.name in ("label", "call"):
            copies = {}
