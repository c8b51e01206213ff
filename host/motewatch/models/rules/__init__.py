"""A model made of readable rules, kept in one JSON file."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from mote.text import text_code
from motequant.board import backends
from motequant.errors import ModelError
from motewatch.models.rules import classifier
from motewatch.models.rules.board import board_source
from motewatch.models.rules.conditions import Rule, cell_keys, spell
from motewatch.models.rules.schema import FORMAT, VERSION, RuleFile
from motewatch.records import Column, names_of, places_of
from motewatch.records.values import Records
from motewatch.validation import explain


class RuleModel:
    """A `Model` whose last class is the unknown intrusion: a record unlike any in training."""

    def __init__(self, file: RuleFile) -> None:
        self.file = file
        self.columns: tuple[Column, ...] = file.columns
        self.classes = file.classes
        self.normal_class = file.normal_class
        self.logit_step = None
        self.training = cast(dict[str, Any], file.training)
        self.rules = file.rules
        self._projection = classifier.Projection(file.rules, file.classifier.weights, file.columns)
        if self._projection.fullness().max() > 1:
            raise _damaged("its weights are too large")

    @classmethod
    def from_bytes(cls, data: bytes) -> "RuleModel":
        try:
            text = data.decode("utf-8-sig")
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise _damaged(f"it is not whole JSON: {error}") from error
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise ModelError("This file is no Motewatch model. `motewatch train` writes one.")
        if isinstance(version := fields.get("version"), int) and version > VERSION:
            raise ModelError(
                f"These rules have format version {version}, and {VERSION} is known. Upgrade Motewatch."
            )
        try:
            return cls(RuleFile.model_validate_json(text))
        except ValidationError as error:
            raise _damaged(explain(error)) from error

    def to_bytes(self) -> bytes:
        """One line for each column and rule, so that the file reads and compares well."""
        lines = []
        fields = self.file.model_dump(mode="json", exclude_defaults=True, exclude={"training"})
        for name, value in (
            {"format": FORMAT, "version": VERSION, **fields, "training": self.training}
        ).items():
            if name in ("columns", "rules"):
                lines.append(f'"{name}": [\n' + ",\n".join(f"  {_json(each)}" for each in value) + "\n]")
            else:
                lines.append(f'"{name}": {_json(value)}')
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

    def scores(self, records: Records) -> NDArray[np.int8]:
        return classifier.scores(records, self._projection, self.file.classifier)

    def board_sources(self, arch: str, backend: str | None = None) -> Iterator[tuple[str, str]]:
        offered = backends(arch)
        if backend not in (None, *offered):
            raise ModelError(f"On {arch}, rules run as {' or '.join(offered)}, not as {backend}.")
        for name in [backend] if backend else offered:
            yield name, board_source(self._projection, self.file.classifier, arch, name)

    def explain(
        self, record: Mapping[str, float | str | None], limit: int = 3, label: str | None = None
    ) -> list[dict[str, Any]]:
        """The best rules for a record from any model, as JSON values.

        `record` holds numbers, texts or their codes, by column name. Rules that it meets in full come
        first, and among them those for `label`, then for any attack. One that it meets by under half
        is left out.
        """
        values, places = list(record.values()), places_of(names_of(self.columns), list(record))
        cells = {
            column.name: _Cell(column, values[place])
            for column, place in zip(self.columns, places, strict=True)
            if place is not None
        }
        normal = None if self.normal_class is None else self.classes[self.normal_class]

        def merit(found: dict[str, Any]) -> tuple[float, ...]:
            is_asked = label is not None and found["label"].casefold() == label.casefold()
            return found["match"], is_asked, found["label"] != normal

        found = (_explain(rule, cells) for rule in sorted(self.rules, key=lambda rule: -rule.strength))
        return sorted((each for each in found if each["match"] >= 0.5), key=merit, reverse=True)[:limit]


class _Cell:
    """A record's value: its `key` for conditions, and how it is `shown`."""

    def __init__(self, column: Column, value: float | str | None) -> None:
        if isinstance(value, str) and column.is_text:
            number = np.float32(text_code(value) if value.strip() else np.nan)
        else:
            number = np.float32(np.nan if value is None or value == "" else value)
        self.key = int(cell_keys(np.array([number]))[0])
        self.shown: float | str | None = float(spell(float(number))) if np.isfinite(number) else None
        if column.is_text and self.shown is not None:
            known = (text for text in column.categories if text_code(text) == number)
            self.shown = value if isinstance(value, str) else next(known, "(unseen)")


def _explain(rule: Rule, cells: Mapping[str, _Cell]) -> dict[str, Any]:
    conditions = []
    for condition in rule.conditions:
        cell, (low, high) = cells.get(condition.column), condition.keys
        is_met = cell is not None and low < cell.key <= high
        value = cell.shown if cell else None
        conditions.append({"column": condition.column, "text": str(condition), "value": value, "met": is_met})
    match = sum(each["met"] is True for each in conditions) / len(conditions)
    return rule.summary() | {"conditions": conditions, "match": match}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _damaged(reason: str) -> ModelError:
    return ModelError(f"The rules file is damaged ({reason}). Restore it, or train again.")
