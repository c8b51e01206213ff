"""Turning any processor's assembly into bytes.

There is one statement a line: an instruction, `.align`, `.word` and a number, `name:` or a `;` comment.
`name>` is the next label of that name and `name<` the last, so routines can reuse names.
"""

import bisect
from collections import defaultdict
from functools import cache
from itertools import accumulate

from motequant.machine.program import Processor


def assemble(text: str, processor: Processor) -> list[tuple[str, bytes]]:
    """Each statement with its code. Branches start short and grow until every one reaches."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    labels = defaultdict(list)
    for number, line in enumerate(lines):
        if line.endswith(":"):
            labels[line[:-1]].append(number)
    jumps = {n: _find(labels, line, n) for n, line in enumerate(lines) if line[-1] in "<>" and line[0] != ";"}
    code = [b"" if n in jumps else _statement(line, processor) for n, line in enumerate(lines)]
    while True:
        before, address = list(code), 0
        for number, line in enumerate(lines):
            if line == ".align":
                code[number] = processor.padding(address)
            address += len(code[number])
        addresses = [0, *accumulate(map(len, code))]
        for number, target in jumps.items():
            # In the first pass the jumps have no length yet, and each is given its shortest.
            there = addresses[target] if before[number] else addresses[number] + 4 & ~3
            code[number] = processor.encode_jump(lines[number], addresses[number], there, len(code[number]))
        if code == before:
            return list(zip(lines, code, strict=True))


def _find(labels: dict[str, list[int]], line: str, number: int) -> int:
    places = labels[line.split()[-1][:-1]]
    return places[bisect.bisect(places, number) - (line[-1] == "<")]


@cache
def _statement(line: str, processor: Processor) -> bytes:
    if line.endswith(":") or line.startswith((";", ".align")):
        return b""
    if line.startswith(".word"):
        return int(line.split()[1]).to_bytes(4, "little", signed=True)
    return processor.encode(line)
