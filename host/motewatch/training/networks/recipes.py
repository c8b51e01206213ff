"""The settings of each network: those that did best on validation rows, and those of its paper."""

from dataclasses import dataclass, replace
from typing import Literal

from motewatch.errors import UserError
from motewatch.training.options import Options

Kind = Literal["relu", "sigmoid", "convolution", "recurrent"]


@dataclass(frozen=True)
class Recipe:
    layers: tuple[tuple[Kind, int], ...]  # the hidden ones, with their widths
    max_inputs: int = 256  # those with the best Fisher scores are kept
    max_weight_bytes: int | None = None  # dense layers narrow until they fit
    linear_inputs: bool = False  # min-max scaling, in place of rank and log
    input_span: float = 8.0  # inputs run from 0 to this; a wide span lets small weights draw sharp lines
    optimiser: Literal["soap", "adam", "momentum"] = "soap"
    rate: float = 0.01
    decay: float = 0.1
    loss: Literal["cross-entropy", "squared"] = "cross-entropy"
    swap_inputs: bool = False  # now and then give a row an input of another, more often on a small table
    dropout: float = 0.0
    batch: int = 256
    steps: int = 16_000  # on 250,000 rows; fewer rows take fewer
    epochs: int | None = None  # plain passes over the rows at a fixed rate, in place of `steps`
    pretraining: float = 0.0  # each layer's time as an auto-encoder, against that of the training proper
    rounded_share: float = 0.2  # the last part of training, which sees int8 rounding
    distillation: bool = True  # from a forest, on a small table
    rare_rows: int = 100  # a class with fewer rows is weighted up, to count for about this many
    attempts: int = 1  # the best is kept, for a network that now and then settles badly
    aos: bool = False
    # The share of the rows that AOS passes over to keep in all the same. Without them, a ReLU network
    # trained on a large table forgets its easy rows.
    rehearsal: float = 0.1


BEST = {
    "mlp": Recipe((("relu", 48), ("relu", 32)), max_weight_bytes=4096, max_inputs=128),
    "dnn": Recipe((("relu", 32),)),
    "cnn": Recipe((("convolution", 32),), decay=0.02, steps=12_000, attempts=3),
    "rnn": Recipe((("recurrent", 32),), max_inputs=48, rate=0.003, decay=0.03, steps=6000),
    "cnn-rnn": Recipe(
        (("convolution", 32), ("recurrent", 32)),
        max_inputs=96,
        input_span=4,
        rate=0.003,
        decay=0.03,
        steps=6000,
    ),
    "sae": Recipe(
        (("sigmoid", 20), ("sigmoid", 20)),
        max_inputs=80,
        steps=11_000,
        batch=512,
        swap_inputs=True,
        pretraining=0.05,
        distillation=False,
        rare_rows=3000,
        aos=True,
        rehearsal=0,
    ),
}


def _as_published(family: str) -> Recipe:
    plain = Recipe(
        BEST[family].layers,
        BEST[family].max_inputs,
        linear_inputs=True,
        input_span=1,
        decay=0,
        rounded_share=0,
        distillation=False,
        rare_rows=0,
        rehearsal=0,
    )
    if family == "sae":
        return replace(
            plain,
            max_inputs=31,
            optimiser="momentum",
            rate=0.05,
            batch=128,
            epochs=800,
            pretraining=1,
            aos=True,
        )
    return replace(plain, optimiser="adam", rate=0.001, dropout=0.2, batch=16, epochs=25)


PAPER = {family: _as_published(family) for family in BEST if family != "mlp"}


def recipe_for(options: Options) -> Recipe:
    recipes = PAPER if options.recipe == "paper" else BEST
    if options.model not in recipes:
        raise UserError(
            f"No paper describes {options.model}. With --recipe paper, give --model {'|'.join(PAPER)}."
        )
    recipe = recipes[options.model]
    if options.aos is not None:
        recipe = replace(recipe, aos=options.aos)
    if options.hidden is not None:
        kinds = [kind for kind, _ in recipe.layers]
        if kinds[0] in ("relu", "sigmoid"):
            kinds = kinds[:1] * len(options.hidden)
        if len(kinds) != len(options.hidden):
            raise UserError(f"The {options.model} model takes {len(kinds)} hidden width(s).")
        recipe = replace(recipe, layers=tuple(zip(kinds, options.hidden, strict=True)), max_weight_bytes=None)
    return recipe
