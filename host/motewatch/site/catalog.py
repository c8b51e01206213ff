"""The site's models and record layouts, each under a small number that boards quote."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from motewatch.errors import UserError
from motewatch.files import write_atomically
from motewatch.records import Column, Layout
from motewatch.site import Site

if TYPE_CHECKING:
    from motewatch.models import Model


@dataclass(frozen=True)
class Version:
    """What the database says of a model, so that its file need not be read."""

    number: int
    file: str
    added: float
    classes: list[str]
    normal: str | None
    notes: dict[str, Any]  # where it came from, and how it scored
    training: dict[str, Any]
    heads: int  # that run it

    def is_attack(self, name: str) -> bool:
        return self.normal is not None and name != self.normal

    def to_json(self) -> dict[str, Any]:
        own = {"version": self.number, "added": self.added, "heads": self.heads, "classes": self.classes}
        return own | {"promoted": False, "retrained": False} | self.notes


def versions(site: Site, only: int | None = None) -> list[Version]:
    """Newest first."""
    rows = site.db.execute(
        "SELECT version AS number, file, added, classes, normal, notes, training,"
        " (SELECT count(*) FROM heads_in_service WHERE model = version) AS heads"
        " FROM models WHERE version = coalesce(?, version) ORDER BY version DESC",
        (only,),
    )
    return [
        Version(**{**row, **{key: json.loads(row[key]) for key in ("classes", "notes", "training")}})
        for row in rows
    ]


def get_version(site: Site, number: int) -> Version:
    if not (found := versions(site, number)):
        raise UserError(f"The site has no model {number}. `motewatch retrain --list` shows its versions.")
    return found[0]


def add_model(site: Site, model: "Model", notes: dict[str, Any] | None = None) -> int:
    """Keep a copy of the model, and return its version. The same file always gets the same one."""
    data = model.to_bytes()
    digest = hashlib.sha256(data).hexdigest()
    with site.transaction() as db:
        if known := site.value("SELECT version FROM models WHERE sha256 = ?", (digest,)):
            return known
        version = site.value("SELECT coalesce(max(version), 0) + 1 FROM models")
        file = f"models/{version}.{'tflite' if data[4:8] == b'TFL3' else 'json'}"
        (site.folder / "models").mkdir(exist_ok=True)
        write_atomically(site.folder / file, data)
        normal = None if model.normal_class is None else model.classes[model.normal_class]
        classes, noted, training = map(json.dumps, (model.classes, notes or {}, model.training))
        db.execute(
            "INSERT INTO models VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (version, digest, file, time.time(), classes, normal, noted, training),
        )
    return version


def get_model(site: Site, version: int) -> "Model":
    from motewatch.models import load_model

    return load_model(site.folder / get_version(site, version).file)


def note_training_table(site: Site, version: int, file: str) -> None:
    site.db.execute(
        "UPDATE models SET notes = json_set(notes, '$.original', ?) WHERE version = ?", (file, version)
    )


def promoted_model(site: Site) -> int:
    """The newest version that `retrain` found no worse than the model that it was to replace."""
    if not (version := _last_promoted(site)):
        raise UserError("`motewatch retrain` has promoted no model yet. Name the model to send.")
    return version


def deployed_model(site: Site) -> int | None:
    """The version that most heads run, or else the last promoted."""
    commonest = (
        "SELECT model FROM heads_in_service WHERE model > 0 GROUP BY model ORDER BY count(*) DESC, model DESC"
    )
    return site.value(commonest) or _last_promoted(site)


def _last_promoted(site: Site) -> int | None:
    return site.value("SELECT max(version) FROM models WHERE json_extract(notes, '$.promoted')")


def add_layout(site: Site, columns: Sequence[Column]) -> int:
    text = json.dumps([[column.name, column.is_text] for column in columns])
    site.db.execute("INSERT OR IGNORE INTO layouts (columns) VALUES (?)", (text,))
    return site.value("SELECT id FROM layouts WHERE columns = ?", (text,))


def layouts(site: Site) -> dict[int, Layout]:
    rows = site.db.execute("SELECT id, columns FROM layouts")
    return {number: tuple(Column(*column) for column in json.loads(text)) for number, text in rows}


def get_layout(site: Site, layout: int | None) -> Layout:
    if not (found := layouts(site).get(layout or 0)):
        raise UserError(f"The site at {site.folder} knows no list of columns numbered {layout}.")
    return found
