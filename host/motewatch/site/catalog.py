"""The site's models and record layouts, each under a small number that boards quote."""

import hashlib
import json
import time
from collections.abc import Sequence
from typing import Any

from motewatch.errors import UserError
from motewatch.files import write_atomically
from motewatch.models import Column, Model, load_model
from motewatch.site import Site


def add_model(site: Site, model: Model, notes: dict[str, Any] | None = None) -> int:
    """Keep a copy of the model, and return its version. The same file always gets the same one."""
    data = model.to_bytes()
    digest = hashlib.sha256(data).hexdigest()
    with site.transaction() as db:
        if known := db.execute("SELECT version FROM models WHERE sha256 = ?", (digest,)).fetchone():
            return known[0]
        version = db.execute("SELECT coalesce(max(version), 0) + 1 FROM models").fetchone()[0]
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


def get_model(site: Site, version: int) -> Model:
    row = site.db.execute("SELECT file FROM models WHERE version = ?", (version,)).fetchone()
    if not row:
        raise UserError(f"The site at {site.folder} has no model {version}.")
    return load_model(site.folder / row["file"])


def add_layout(site: Site, columns: Sequence[Column]) -> int:
    text = json.dumps([[column.name, column.is_text] for column in columns])
    with site.transaction() as db:
        db.execute("INSERT OR IGNORE INTO layouts (columns) VALUES (?)", (text,))
        return db.execute("SELECT id FROM layouts WHERE columns = ?", (text,)).fetchone()[0]


def get_layout(site: Site, layout: int) -> tuple[Column, ...]:
    row = site.db.execute("SELECT columns FROM layouts WHERE id = ?", (layout,)).fetchone()
    if not row:
        raise UserError(f"The site at {site.folder} knows no list of columns numbered {layout}.")
    return tuple(Column(name, is_text) for name, is_text in json.loads(row[0]))


def promoted_model(site: Site) -> int:
    """The newest version that `retrain` found no worse than the model that it was to replace."""
    query = "SELECT max(version) FROM models WHERE json_extract(notes, '$.promoted')"
    if not (version := site.db.execute(query).fetchone()[0]):
        raise UserError("`motewatch retrain` has promoted no model yet. Name the model to send.")
    return version
