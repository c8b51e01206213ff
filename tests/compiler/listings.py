"""All the machine code that random graphs and the firmware give."""

import re

from compiler.graphs import case
from motequant import board_sources, lower
from motequant.encoding import Curve, OneHot
from motequant.machine import PROCESSORS, function_source
from motequant.machine.language import check
from motequant.machine.linking import Compiler
from motequant.tflite import read
from motewatch.image import INTEGER_CODE, module_tree


def sources(arch, graphs):
    processor = PROCESSORS[arch]
    for seed in range(graphs):
        data, rows, _ = case(seed)
        encoding = [OneHot(0, (1.0,)), *[Curve(0, (0.0, 1.0), (0, 9), 0)] * (rows.shape[1] - 1)]
        program = lower(read(data), encoding if seed < 3 else None)
        yield from (source for _, source in board_sources(program, arch, processor.name))
    for name in INTEGER_CODE:
        module = check(module_tree(name, "x86"))  # which gets no machine code
        for function in module.functions:
            yield function_source(function, "\n".join(Compiler(module, processor).entry(function)), processor)


def instructions_of(arch, graphs=20):
    """By its bytes, the assembly of each."""
    pairs = (pair for source in sources(arch, graphs) for pair in re.findall(r"'(\w+)' *# +(.*)", source))
    found = {bytes.fromhex(code): line for code, line in pairs if not line.startswith(".")}
    assert len(found) > 500
    return found
