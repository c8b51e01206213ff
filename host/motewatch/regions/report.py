"""Regions and forecasts as tables."""

import polars as pl

from motewatch.regions.forecasting import ENOUGH_TO_JUDGE, METHODS
from motewatch.regions.outlook import Outlook, RegionOutlook
from motewatch.regions.similarity import Similarity
from motewatch.regions.topology import Regions
from motewatch.terminal import printable, table_text


def similar_frame(regions: Regions, similarity: Similarity) -> pl.DataFrame:
    rows = [
        (name, rank, regions.names[match.region], round(match.similarity, 4), match.reasons)
        for target, name in enumerate(regions.names)
        for rank, match in enumerate(similarity.matches(target), start=1)
    ]
    schema = {
        "region": pl.String,
        "rank": pl.Int64,
        "similar": pl.String,
        "similarity": pl.Float64,
        "reasons": pl.String,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def regions_text(regions: Regions, similar: pl.DataFrame) -> str:
    by_region = similar.rows_by_key("region", named=True)
    rows = []
    for name, size in zip(regions.names, regions.sizes, strict=True):
        matches = by_region.get(name, [])
        listed = ", ".join(f"{match['similar']} ({match['similarity']:.2f})" for match in matches)
        rows.append([name, f"{size:,}", listed or "none", matches[0]["reasons"] if matches else ""])
    return table_text(["region", "nodes", "similar regions", "the first of them is"], rows)


def regions_summary(regions: Regions) -> str:
    links = regions.topology.links.nnz // 2
    crossing = links - int(regions.link_counts.diagonal().sum())
    return (
        f"{len(regions.topology):,} nodes in {len(regions):,} connected regions of {regions.sizes.min():,} "
        f"to {regions.sizes.max():,}. {crossing:,} of {links:,} links cross a border."
    )


def outlook_frame(outlook: Outlook) -> pl.DataFrame:
    rows = [
        {name: value for name, value in vars(region).items() if name != "errors"}
        | {"similar": " ".join(match["region"] for match in region.similar)}
        | {f"error {method}": region.errors.get(method) for method in METHODS}
        for region in outlook.regions
    ]
    return pl.from_dicts(rows, infer_schema_length=None)


def outlook_text(outlook: Outlook) -> str:
    by_damage = outlook.target == "damage"
    titles = [
        "region",
        "method",
        "damage" if by_damage else "risk",
        "intrusion now",
        "windows",
        *METHODS[:3],
        "same",
    ]
    table = table_text(titles, (_outlook_row(region, by_damage) for region in outlook.regions), left=2)
    lines = []
    if any(region.method for region in outlook.regions):
        subject = "Damage is the likeliest level" if by_damage else "Risk is the chance of an attack"
        lines += [
            f"{subject} in the window of {outlook.window:g} that follows time {outlook.last_time:.12g}.",
            "The last four columns are each method's errors on that many past windows.",
            f"The best is used. On under {ENOUGH_TO_JUDGE} windows it must clearly beat the first of them.",
        ]
    noted: dict[str, list[str]] = {}
    for region in outlook.regions:
        noted.setdefault(region.note, []).append(region.region)
    lines += [printable(f"Region {', '.join(names)}. {note}") for note, names in noted.items() if note]
    return "\n".join([table, "", *lines]).rstrip()


def _outlook_row(region: RegionOutlook, by_damage: bool) -> list[str]:
    intrusion = _percent(region.intrusion)
    if region.estimated:
        intrusion = f"about {intrusion} (SVM {_percent(region.svm_intrusion)})"
    forecast = f"{region.level} of 5" if by_damage and region.level else _percent(region.risk)
    errors = [_percent(region.errors.get(method)) for method in METHODS]
    return [
        region.region,
        region.method or "-",
        forecast,
        intrusion,
        str(region.validated_windows or "-"),
        *errors,
    ]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
