"""Any of a site's tables as a file, a piece at a time, with records unpacked and no password."""

import json
from pathlib import Path

import polars as pl

from motewatch.errors import UserError
from motewatch.records import Column, column_key
from motewatch.records.values import unpack_records
from motewatch.site import Site, catalog, contents
from motewatch.site.records import known_texts
from motewatch.tables.writer import write_pieces

_PIECE = 50_000
_TYPES = {"INTEGER": pl.Int64, "REAL": pl.Float64, "TEXT": pl.String, "BLOB": pl.Binary}
_SECRETS = ("password",)


def dump_table(site: Site, name: str, path: Path) -> None:
    table = name.strip().lower()
    if table not in (names := contents.table_names(site)):
        raise UserError(f"The site has no table {name!r}. It has {', '.join(names)}.")
    schema = {column: _TYPES[kind] for column, kind in contents.column_types(site, table).items()}
    frames = (pl.DataFrame(rows, schema, orient="row") for rows in contents.pieces(site, table, _PIECE))
    is_records = table == "records"
    write_pieces(
        (with_values(site, each, "reported_") if is_records else _shareable(each) for each in frames), path
    )


def _shareable(piece: pl.DataFrame) -> pl.DataFrame:
    for name in {"options", "installed"} & set(piece.columns):
        texts = [text and json.dumps(json.loads(text, object_hook=_without_secrets)) for text in piece[name]]
        piece = piece.with_columns(pl.Series(name, texts, pl.String))
    return piece.with_columns(pl.selectors.binary().bin.encode("hex"))


def _without_secrets(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if name not in _SECRETS}


def with_values(site: Site, records: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """In place of `packed`, the columns of every layout. One whose name is taken gets the prefix."""
    own_names = {column_key(name) for name in records.columns}
    layouts, texts = catalog.layouts(site), known_texts(site)

    def unpacked(rows: pl.DataFrame, columns: tuple[Column, ...]) -> pl.DataFrame:
        values = unpack_records(rows["packed"].to_list(), len(columns))
        cells = []
        for column, numbers in zip(columns, values.T, strict=True):
            name = prefix + column.name if column_key(column.name) in own_names else column.name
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
