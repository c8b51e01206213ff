"""The kinds of model. To add one, write a module with the function below and name it here.

def train(examples: Examples, options: Options, progress: Progress) -> Model
"""

import importlib
from collections.abc import Callable

from motewatch.errors import UserError
from motewatch.models import Model
from motewatch.training.options import Examples, Options, Progress

FAMILIES = {
    "mlp": "motewatch.training.networks.trainer",
    "dnn": "motewatch.training.networks.trainer",
    "cnn": "motewatch.training.networks.trainer",
    "rnn": "motewatch.training.networks.trainer",
    "cnn-rnn": "motewatch.training.networks.trainer",
    "sae": "motewatch.training.networks.trainer",
    "rules": "motewatch.rules.trainer",
}


def trainer_of(family: str) -> Callable[[Examples, Options, Progress], Model]:
    if family not in FAMILIES:
        raise UserError(f"There is no model {family!r}. Choose one of {', '.join(FAMILIES)}.")
    try:
        return importlib.import_module(FAMILIES[family]).train
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise UserError(
            "Training a network needs torch. In Motewatch's folder, run: pip install '.[train]'"
        ) from error
