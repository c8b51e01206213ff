"""`train --model rules`."""

from dataclasses import asdict, replace
from typing import Any

from motewatch.errors import UserError
from motewatch.models.rules import RuleModel
from motewatch.models.rules.schema import FORMAT, MAX_RULES, UNKNOWN, VERSION, RuleFile
from motewatch.rules.fitting import fit_classifier
from motewatch.rules.mining import Miner
from motewatch.rules.settings import BEST, PAPER, Settings
from motewatch.training.options import Examples, Options, Progress


def train(examples: Examples, options: Options, progress: Progress) -> RuleModel:
    if options.aos or options.hidden:
        raise UserError("Rules have no layers and no active sampling. Leave those options out.")
    settings = PAPER if options.recipe == "paper" else BEST
    settings = replace(settings, generations=max(round(settings.generations * options.effort), 1))
    if options.unknown_rate is not None:
        settings = replace(settings, unknown_rate=options.unknown_rate)
    return train_rules(examples, settings, options.seed, progress)


def train_rules(examples: Examples, settings: Settings, seed: int, progress: Progress) -> RuleModel:
    miner = Miner(examples, settings, seed)
    for generation, count in enumerate(miner.evolve()):
        progress(0.8 * generation / settings.generations)
        if count > MAX_RULES:
            raise UserError(f"Over {MAX_RULES:,} rules were admitted. Ask for a greater distance.")
    rules = miner.rules()
    classifier = fit_classifier(rules, miner.sample, settings, seed % 2**32)
    progress(1)
    unknown = UNKNOWN
    while unknown in map(str.casefold, examples.classes):
        unknown += " intrusion"
    training: Any = {"rules": len(rules), "settings": asdict(settings)}
    return RuleModel(
        RuleFile(
            format=FORMAT,
            version=VERSION,
            columns=examples.columns,
            classes=(*examples.classes, unknown),
            normal_class=examples.normal_class,
            rules=rules,
            classifier=classifier,
            training=training,
        )
    )
