"""Plain text for a terminal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.cells import cell_len


def printable(text: str) -> str:
    """Names come from users' files and from boards, and must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text.replace("\xa0", " "))


def table_text(titles: Sequence[str], rows: Iterable[Sequence[object]], left: int | None = None) -> str:
    """Aligned columns, never cut short. With `left`, only that many are flush left."""
    table = [[printable(str(cell)) for cell in row] for row in [*([titles] if titles else []), *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + gap if left is None or index < left else gap + cell
            for index, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def time_text(seconds: float | None) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S") if seconds else "never"
