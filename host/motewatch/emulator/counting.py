"""Counting the instructions that a statement takes."""

import textwrap

from motewatch.repl import Repl

# The collector runs first, so that its last run does not decide where allocations land.
_HARNESS = """\
def _statement():
{body}
def _nothing():
 pass
def _count(function):
 import gc, time
 ticks = time.ticks_cpu
 gc.collect()
 start = ticks()
 function()
 return (ticks() - start) & 0x3fffffff
_count(_nothing)
print('\\n', _count(_statement) - _count(_nothing))
del _statement, _nothing, _count
"""


def count_instructions(repl: Repl, statement: str, timeout: float = 120) -> int:
    """The instructions (under 2**30) of `statement`, run once as a function's body, less the timing's own."""
    body = textwrap.indent(statement, " ")
    return int(repl.exec(_HARNESS.format(body=body), timeout=timeout).split()[-1])
