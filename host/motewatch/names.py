"""When two spellings are one class."""

import re
import unicodedata


def label_key(label: str) -> str:
    """What is left without letter case, spacing, a final full stop and a whole number's leading zeros."""
    folded = unicodedata.normalize("NFKC", label).casefold().strip()
    return re.sub(r"[\s_]+|(?<=\w)-(?=\D)|\.$|^0+(?=\d+$)", "", folded) or folded
