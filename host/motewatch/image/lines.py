"""Where each line of a linked firmware came from, and turning a board's traceback back into that."""

import ast
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

_LINES_A_MODULE = 1000
_NOTE = re.compile(r"  # (\w+\.py:\d+ in \S+)$")
_FRAME = re.compile(r'File "(mote-[0-9a-f]{8})", line (\d+), in [\w<>]*')

LineMap = dict[str, str]  # from a line's number to its place, such as "head.py:151 in Head.poll"


class Origin(NamedTuple):
    module: str
    line: int
    function: str


def write_out(tree: ast.Module, origins: Mapping[ast.AST, Origin], spread: bool) -> str:
    """The source, with each statement's place in a comment.

    With `spread`, a line's last three digits are its number in its own file. That costs heap.
    """
    text = ast.unparse(tree)
    pairs = zip(_statements(tree), _statements(ast.parse(text)), strict=True)
    places = {written.lineno: origins[node] for node, written in pairs if node in origins}
    modules = list(dict.fromkeys(places[number].module for number in sorted(places)))
    lines: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if place := places.get(number):
            wanted = _LINES_A_MODULE * (modules.index(place.module) + 1) + place.line if spread else 0
            lines += [""] * (wanted - 1 - len(lines))
            line += f"  # {place.module}.py:{place.line} in {place.function}"
        lines += [line] if line else []
    return "\n".join(lines) + "\n"


def _statements(tree: ast.Module) -> list[ast.stmt | ast.ExceptHandler]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.ExceptHandler)]


def line_map(source: str) -> LineMap:
    notes = enumerate(map(_NOTE.search, source.split("\n")), 1)
    return {str(number): note[1] for number, note in notes if note}


def build_name(lines: LineMap) -> str:
    """What a board calls its firmware's file in a traceback, which says what map to read that with."""
    return f"mote-{hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:8]}"


def translate(text: str, find_map: Callable[[str], LineMap]) -> str:
    """`text`, with the real place for each frame of a firmware whose map can be found by its name."""

    def real_place(frame: re.Match[str]) -> str:
        place = find_map(frame[1]).get(frame[2])
        return f"mote/{place}" if place else frame[0]

    return _FRAME.sub(real_place, text)
