"""From int8 scores to what `predict` and `replay` write."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.models import Model


def probabilities(model: Model, scores: NDArray[np.int8]) -> NDArray[np.float32]:
    if model.logit_step:
        from scipy.special import softmax

        return softmax(scores * np.float32(model.logit_step), axis=1)
    return (scores.astype(np.float32) + np.float32(128)) / np.float32(256)


def margins(scores: NDArray[np.int8]) -> NDArray[np.int16]:
    """Each row's best score less its second best, in 1/256."""
    ordered = np.sort(scores.astype(np.int16), axis=1)
    return ordered[:, -1] - ordered[:, -2]


def verdict_frame(model: Model, scores: NDArray[np.int8], beside: pl.DataFrame | None = None) -> pl.DataFrame:
    """For each row: the `prediction`, its `confidence`, and `p_<class>` for every class, after `beside`."""
    chances = probabilities(model, scores)
    verdicts = pl.DataFrame(
        {
            "prediction": pl.Series(model.classes).gather(scores.argmax(axis=1)),
            "confidence": chances.max(axis=1),
            **{f"p_{name}": chances[:, index] for index, name in enumerate(model.classes)},
        }
    )
    if beside is None or not beside.width:
        return verdicts
    return beside.rename(lambda name: f"input_{name}" if name in verdicts.columns else name).hstack(verdicts)
