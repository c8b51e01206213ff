"""Rules for people to read: as a list, and as the reason for each row's verdict."""

from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import polars as pl

from motewatch.errors import UserError
from motewatch.models import load_model
from motewatch.models.rules import RuleModel
from motewatch.models.rules.conditions import INTRUSION, Rule, cell_keys
from motewatch.records.values import Records
from motewatch.terminal import printable


def load_rules(path: Path | str) -> RuleModel:
    model = load_model(path)
    if not isinstance(model, RuleModel):
        raise UserError(f"{path} is a network, which has no rules. Make some with `train --model rules`.")
    return model


def choose_rules(rules: Sequence[Rule], label: str | None, top: int | None) -> list[Rule]:
    chosen = [rule for rule in rules if label is None or rule.label.casefold() == label.casefold()]
    if not chosen:
        labels = ", ".join(map(repr, dict.fromkeys(rule.label for rule in rules)))
        raise UserError(f"No rule is for {label!r}. There are rules for {labels}.")
    return [rule for _, pool in groupby(chosen, lambda rule: rule.label) for rule in islice(pool, top)]


def rules_text(rules: Sequence[Rule]) -> str:
    paragraphs = []
    for label, pool in groupby(rules, lambda rule: rule.label):
        lines = [printable(label), "  support  of class  confidence  chi-square  when"]
        for rule in pool:
            figures = (
                f"{rule.support:9.2%}{rule.class_support:10.1%}{rule.confidence:12.1%}{rule.chi2:12,.0f}"
            )
            lines.append(f"{figures}  {printable(str(rule))}")
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def reasons(model: RuleModel, records: Records) -> pl.DataFrame:
    """The rule is empty where the verdict rests on partial matches alone."""
    verdicts = model.scores(records).argmax(axis=1)
    best = np.full(len(records), len(model.rules))
    for index, name in enumerate(model.classes):
        rows = np.flatnonzero(verdicts == index)
        keys = {column.name: cell_keys(records[rows, at]) for at, column in enumerate(model.columns)}
        labels = (name,) if index == model.normal_class else (name, INTRUSION)
        for at, rule in sorted(enumerate(model.rules), key=lambda pair: pair[1].strength):
            if rule.label in labels:
                best[rows[np.all([each.holds(keys[each.column]) for each in rule.conditions], axis=0)]] = at
    figures = {
        "rule": [*map(str, model.rules), None],
        "rule_support": [*(rule.support for rule in model.rules), None],
        "rule_confidence": [*(rule.confidence for rule in model.rules), None],
    }
    return pl.DataFrame(figures)[best].insert_column(
        0, pl.Series("prediction", model.classes).gather(verdicts)
    )
