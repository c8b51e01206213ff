"""The site's labelled records as rows. A record that is held out once is held out for good."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motewatch.errors import UserError
from motewatch.records import Column, all_places_of, names_of, places_of
from motewatch.records.classes import label_key
from motewatch.records.values import unpack_records
from motewatch.retraining.rows import HELD_OUT_SHARE, Rows
from motewatch.site import Site, catalog, fleet, labels


def site_columns(site: Site) -> tuple[Column, ...]:
    """For a first model: what every head receives, but for sensor readings, which follow the weather."""
    heads = fleet.heads_in_service(site)
    if not heads:
        raise UserError("The site has no head. Flash one, and let it collect records.")
    shared = catalog.get_layout(site, heads[0].layout)
    for layout in {head.layout for head in heads}:
        places = places_of(names_of(shared), names_of(catalog.get_layout(site, layout)))
        shared = tuple(column for column, place in zip(shared, places, strict=True) if place is not None)
    if not shared:
        raise UserError("The site's heads have no column in common, so no one model can serve them.")
    readings = places_of([name for head in heads for name in head.options.readings], names_of(shared))
    return tuple(column for place, column in enumerate(shared) if place not in readings) or shared


def labelled_rows(site: Site, columns: Sequence[Column], classes: Sequence[str]) -> tuple[Rows, int]:
    """The rows, with labels spelled as in `classes`, and how many records lack some of `columns`."""
    spellings = {label_key(name): name for name in classes}
    stored = labels.labelled(site)
    spellings = {name: spellings.get(label_key(name), name) for name in {row.label for row in stored}}
    rows = Rows.none(len(columns))
    for number, layout in catalog.layouts(site).items():
        places = all_places_of(names_of(columns), names_of(layout))
        if places is not None and (alike := [row for row in stored if row.layout == number]):
            ids, _, packed, label, batch, side = zip(*alike, strict=True)
            records = unpack_records(packed, len(layout))[:, places]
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
    labels.keep_sides(site, {int(rows.record[place]): sides[place] for place in new})
    return replace(rows, held_out=np.array(sides, bool))
