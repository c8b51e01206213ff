"""Class names. Labels that differ only in letter case or spacing are one class."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from motewatch.errors import UserError
from motewatch.records.classes import label_key


def number_labels(labels: ArrayLike, known: Sequence[str] = ()) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    """The classes (`known`, then new ones by name), and each label's index among them."""
    if not isinstance(labels, pl.Series):
        labels = pl.Series(np.asarray(labels, str).ravel())
    texts = labels.cast(pl.String).fill_null("").rename("label")
    # A new class takes its commonest spelling.
    spellings = texts.value_counts().sort("count", "label", descending=[True, False])["label"].to_list()
    names = {label_key(name): name for name in known}
    new = {label_key(name): name.strip() for name in reversed(spellings)}
    if "" in new:
        row = texts.str.strip_chars().eq("").arg_max() or 0
        raise UserError(f"Row {row + 1} has no label. Label it or leave it out.")
    in_order = sorted(new, key=lambda key: key.zfill(20) if key.isdecimal() else key)
    names |= {key: new[key] for key in in_order if key not in names}
    places = {key: place for place, key in enumerate(names)}
    indices = texts.replace_strict(spellings, [places[label_key(name)] for name in spellings])
    return tuple(names.values()), indices.to_numpy().astype(np.intp)
