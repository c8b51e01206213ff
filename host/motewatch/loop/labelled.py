"""The site's labelled records as rows. A record that is held out once is held out for good."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motewatch.errors import UserError
from motewatch.loop.rows import HELD_OUT_SHARE, Rows
from motewatch.models import Column
from motewatch.names import label_key
from motewatch.site import Site, catalog
from motewatch.site.records import unpack_records
from motewatch.tables.cells import loose


def site_columns(site: Site) -> tuple[Column, ...]:
    """For a first model: what every head receives, but for sensor readings, which follow the weather."""
    heads = site.db.execute(
        "SELECT layout, options FROM boards WHERE role = 'head' AND flashed AND revoked IS NULL"
    ).fetchall()
    if not heads:
        raise UserError("The site has no head. Flash one, and let it collect records.")
    layouts = [catalog.get_layout(site, head["layout"]) for head in heads]
    shared = set.intersection(*({loose(column.name) for column in layout} for layout in layouts))
    readings = {loose(name) for head in heads for name in json.loads(head["options"]).get("readings", ())}
    if not shared:
        raise UserError("The site's heads have no column in common, so no one model can serve them.")
    return tuple(column for column in layouts[0] if loose(column.name) in (shared - readings or shared))


def labelled_rows(site: Site, columns: Sequence[Column], classes: Sequence[str]) -> tuple[Rows, int]:
    """The rows, with labels spelled as in `classes`, and how many records lack some of `columns`."""
    spellings = {label_key(name): name for name in classes}
    stored = site.db.execute(
        "SELECT id, layout, packed, label, coalesce(batch, 0), coalesce(held_out, -1)"
        " FROM labels JOIN records ON id = labels.record LEFT JOIN splits ON id = splits.record"
        " ORDER BY labels.record"
    ).fetchall()
    spellings = {name: spellings.get(label_key(name), name) for name in {row["label"] for row in stored}}
    rows = Rows.none(len(columns))
    for layout in sorted({row["layout"] for row in stored}):
        names = [loose(column.name) for column in catalog.get_layout(site, layout)]
        if all(loose(column.name) in names for column in columns):
            ids, _, packed, label, batch, side = zip(
                *(r for r in stored if r["layout"] == layout), strict=True
            )
            records = unpack_records(packed, len(names))[:, [names.index(loose(c.name)) for c in columns]]
            spelled = np.array([spellings[name] for name in label])
            rows += Rows(records, spelled, np.array(side), np.array(ids), np.array(batch))
    return _settle_sides(site, rows), len(stored) - len(rows)


def _settle_sides(site: Site, rows: Rows) -> Rows:
    """Hold out every fifth new row (side -1) of each class. Equal rows stay together."""
    digests, sides, names = rows.digests().tolist(), rows.held_out.tolist(), rows.label.tolist()
    side_of = {digest: side for digest, side in zip(digests, sides, strict=True) if side >= 0}
    counts = Counter(pair for pair in zip(names, sides, strict=True) if pair[1] >= 0)
    new = [place for place, side in enumerate(sides) if side < 0]
    # In random order, or a cluster of five nodes would have one node held out.
    for place in np.random.default_rng(0).permutation(new).tolist():
        name = names[place]
        is_due = counts[name, 1] + 0.5 < HELD_OUT_SHARE * (counts[name, 0] + counts[name, 1] + 1)
        sides[place] = side_of.setdefault(digests[place], int(is_due))
        counts[name, sides[place]] += 1
    with site.transaction() as db:
        db.executemany(
            "INSERT INTO splits SELECT id, ? FROM records WHERE id = ?",
            [(sides[place], int(rows.record[place])) for place in new],
        )
    return replace(rows, held_out=np.array(sides, bool))
