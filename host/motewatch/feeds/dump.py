"""Any of a site's tables as a file, a piece at a time, with records unpacked and no password."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from motewatch.errors import UserError
from motewatch.models import Column
from motewatch.site import Site, catalog
from motewatch.site.records import known_texts, unpack_records
from motewatch.site.tables import table_names
from motewatch.tables.cells import loose
from motewatch.tables.writer import write_pieces

_PIECE = 50_000
_TYPES = {"INTEGER": pl.Int64, "REAL": pl.Float64, "TEXT": pl.String, "BLOB": pl.Binary}
_SECRETS = ("password",)

Schema = dict[str, type[pl.DataType]]


def dump_table(site: Site, name: str, path: Path) -> None:
    table = name.strip().lower()
    if table not in (names := table_names(site)):
        raise UserError(f"The site has no table {name!r}. It has {', '.join(names)}.")
    schema = {row["name"]: _TYPES[row["type"]] for row in site.db.execute(f"PRAGMA table_info({table})")}
    if table == "records":
        pieces = _records(site, schema)
    else:
        pieces = (_shareable(piece) for piece in _pieces(site, f"SELECT * FROM {table}", schema))
    write_pieces(pieces, path)


def _pieces(site: Site, query: str, schema: Schema) -> Iterator[pl.DataFrame]:
    """At least one, so that an empty table still has its columns."""
    cursor = site.db.cursor()
    cursor.row_factory = None
    cursor.execute(query)
    while True:
        rows = cursor.fetchmany(_PIECE)
        yield pl.DataFrame(rows, schema, orient="row")
        if len(rows) < _PIECE:
            return


def _shareable(piece: pl.DataFrame) -> pl.DataFrame:
    if "options" in piece.columns:
        options = [json.dumps(json.loads(text, object_hook=_without_secrets)) for text in piece["options"]]
        piece = piece.with_columns(options=pl.Series(options, dtype=pl.String))
    return piece.with_columns(pl.selectors.binary().bin.encode("hex"))


def _without_secrets(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if name not in _SECRETS}


def _records(site: Site, schema: Schema) -> Iterator[pl.DataFrame]:
    query = "SELECT records.*, label, labels.source FROM records LEFT JOIN labels ON record = records.id"
    for piece in _pieces(site, query, schema | {"label": pl.String, "label_source": pl.String}):
        yield with_values(site, piece, "reported_")


def with_values(site: Site, records: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """In place of `packed`, the columns of every layout. One whose name is taken gets the prefix."""
    own_names = {loose(name) for name in records.columns}
    numbers = [row[0] for row in site.db.execute("SELECT id FROM layouts")]
    layouts = {number: catalog.get_layout(site, number) for number in numbers}
    texts = known_texts(site, layouts.values())

    def unpacked(rows: pl.DataFrame, columns: tuple[Column, ...]) -> pl.DataFrame:
        values = unpack_records(rows["packed"].to_list(), len(columns))
        cells = []
        for column, numbers in zip(columns, values.T, strict=True):
            name = prefix + column.name if loose(column.name) in own_names else column.name
            series = pl.Series(name, numbers, nan_to_null=True)
            cells.append(_as_texts(series, texts) if column.is_text else series)
        return rows.drop("packed").hstack(cells)

    placed = records.with_row_index(" place")
    parts = [unpacked(placed.filter(layout=number), columns) for number, columns in layouts.items()]
    return pl.concat(parts or [placed.drop("packed")], how="diagonal_relaxed").sort(" place").drop(" place")


def _as_texts(numbers: pl.Series, texts: dict[int, str]) -> pl.Series:
    codes = numbers.cast(pl.Int64, strict=False)
    words = {code: texts.get(code, f"#{code}") for code in codes.drop_nulls().unique()}
    return codes.replace_strict(words, default=None, return_dtype=pl.String).cast(pl.String)
