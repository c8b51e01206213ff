"""A record's columns, and when two names are one column. It needs no NumPy, so that `status` starts quickly."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

# Copies of WSN-DS, and the files of the TelosB archive, spell these names differently.
_SPELLINGS = {
    **dict.fromkeys(("consumedenergy", "expendedenergy", "expandedenergy"), "expanedenergy"),
    **dict.fromkeys(("tepmrature", "temprature"), "temperature"),
}


@dataclass(frozen=True)
class Column:
    name: str
    is_text: bool = False
    categories: tuple[str, ...] = ()  # the texts seen in training, so that codes can be shown as words


Layout = tuple[Column, ...]  # the columns of a packed record, in order


@lru_cache(maxsize=1 << 15)
def column_key(name: str) -> str:
    """What is left of a name without letter case, spacing, punctuation and known misspellings."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    key = "".join(filter(str.isalnum, folded)) or folded.strip()
    return _SPELLINGS.get(key, key)


def names_of(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted column is among `names`: under that very name, or else under the only one like it.

    So `Loss` finds `loss`, yet `loss` and `loss %` can be two columns.
    """
    exact, spoken_for = {name: place for place, name in enumerate(names)}, set(wanted)
    alike: dict[str, int | None] = {}
    for place, name in enumerate(names):
        if name not in spoken_for:
            alike[column_key(name)] = None if column_key(name) in alike else place
    return [exact[name] if name in exact else alike.pop(column_key(name), None) for name in wanted]


def all_places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """As `places_of`, but None if any is missing."""
    places = [place for place in places_of(wanted, names) if place is not None]
    return places if len(places) == len(wanted) else None


def are_distinct(names: Sequence[str]) -> bool:
    return len({name.strip().casefold() for name in names} - {""}) == len(names)
