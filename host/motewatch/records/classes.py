"""Class names: when two spellings are one class, and which class is no attack."""

import re
import unicodedata
from collections.abc import Sequence

from motewatch.errors import UserError

MAX_CLASSES = 64
NAME_BYTES = 40  # of a class that an operator names
NORMAL_NAMES = ("normal", "benign", "legitimate", "clean", "none", "ok", "no", "false", "0")


def label_key(label: str) -> str:
    """What is left without letter case, spacing, a final full stop and a whole number's leading zeros."""
    folded = unicodedata.normalize("NFKC", label).casefold().strip()
    return re.sub(r"[\s_]+|(?<=\w)-(?=\D)|\.$|^0+(?=\d+$)", "", folded) or folded


def find_normal_class(classes: Sequence[str], name: str | None = None) -> int | None:
    """The index of the class that is no attack: the one named, or else one with a usual name."""
    keys = [label_key(each) for each in classes]
    if name is None:
        return next((keys.index(usual) for usual in NORMAL_NAMES if usual in keys), None)
    if label_key(name) not in keys:
        raise UserError(f"No row is labelled {name!r}. The classes are {', '.join(classes)}.")
    return keys.index(label_key(name))
