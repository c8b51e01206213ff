"""What `retrain` found of each version of the model, for a terminal."""

from typing import Any

from motewatch.terminal import printable, table_text, time_text

ROW_NAMES = {"old": "the original data", "earlier": "earlier labels", "new": "new labels"}


def listing_text(versions: list[dict[str, Any]]) -> str:
    rows = [
        [
            version["version"],
            time_text(version["added"]),
            "promoted" if version["promoted"] else "not promoted" if version["retrained"] else "from a file",
            version["heads"],
            f"{version['rows']['labels']:,}" if version["retrained"] else "",
            ", ".join(f"{part['rows']} {part['macro_f1'][1]:.3f}" for part in version.get("comparison", ())),
        ]
        for version in versions
    ]
    titles = ["Model", "Added", "State", "Heads", "Labels", "Macro-F1 on held-out rows"]
    return table_text(titles, rows) if rows else "The site has no model yet."


def version_text(version: dict[str, Any]) -> str:
    number = version["version"]
    if not version["retrained"]:
        return f"Model {number} came from a file, so it was compared with no other."
    rows, old = version["rows"], version["baseline"]
    start = f"Model {number} was trained on {rows['original']:,} original rows and {rows['labels']:,} labels."
    start += f" Figures are model {old}'s -> model {number}'s." if old else ""
    tables = [_comparison_text(part) for part in version["comparison"]]
    lines = [*version["remarks"], *version["reasons"]]
    lines += [
        f"Batch {suspect['batch']} ({suspect['description']}) is behind {suspect['share']:.0%} of the new "
        f"mistakes. If it is wrong, run `motewatch label --undo {suspect['batch']}` and retrain."
        for suspect in version["suspects"]
    ]
    lines.append(
        f"Model {number} is promoted. `motewatch update` sends it."
        if version["promoted"]
        else f"Model {number} is not promoted. `motewatch update {number}` would send it anyway."
    )
    return "\n\n".join([start, *tables, "\n".join(map(printable, lines))])


def change(pair: list[float | None], form: str = ".3f") -> str:
    return " -> ".join(format(value, form) for value in pair if value is not None)


def _comparison_text(part: dict[str, Any]) -> str:
    title = (
        f"{part['count']:,} held-out rows of {ROW_NAMES[part['rows']]}: macro-F1 {change(part['macro_f1'])}"
    )
    if part["false_alarm_rate"][1] is not None:
        title += f", false alarms {change(part['false_alarm_rate'], '.2%')}"
    rows = [
        [row["name"], f"{row['rows']:,}", change(row["recall"]), change(row["f1"]), "worse" * row["worse"]]
        for row in part["classes"]
    ]
    return f"{title}\n{table_text(['Class', 'Rows', 'Recall', 'F1', ''], rows, left=1)}"
