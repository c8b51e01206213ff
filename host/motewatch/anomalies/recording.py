"""From a table with one reading a row to the epochs x nodes x channels that the detector takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.records.classes import label_key
from motewatch.tables import Table

MOST_NODES = 20_000
_LONGEST_SILENCE = 32  # epochs kept of a time when nobody reported
_SPARSEST = 50  # cells for each row, beyond which a large file is refused
_LARGE = 2_000_000  # cells


@dataclass(frozen=True)
class Recording:
    readings: NDArray[np.float64]
    nodes: list[str]
    channels: list[str]
    row_nodes: NDArray[np.intp]
    row_epochs: NDArray[np.intp]
    row_times: pl.Series  # as the table spells them
    seconds: NDArray[np.float64]  # each row's time as a number

    @classmethod
    def from_table(
        cls,
        table: Table,
        node: str,
        time: str,
        values: Sequence[str],
        period: float | None = None,
        day_first: bool | None = None,
    ) -> "Recording":
        """Rows may come in any order. `period` is the usual time between a node's readings."""
        if not len(table):
            raise UserError(f"{table.source} has no readings.")
        channels = list(dict.fromkeys(map(table.find, values)))
        numbers = np.column_stack([table.numbers(name) for name in channels])
        for name, column in zip(channels, numbers.T, strict=True):
            if np.isnan(column).all():
                raise UserError(f"{table.source}: column {name!r} is empty. Choose another with --value.")
        nodes, row_nodes = _nodes(table, node)
        times = table.times(time, day_first)
        row_epochs = assign_epochs(row_nodes, times, numbers, period)
        shape = (row_epochs.max() + 1, len(nodes))
        if shape[0] * shape[1] > max(_LARGE, _SPARSEST * len(table)):
            raise UserError(
                f"{table.source}: the {len(nodes)} nodes hardly ever report together, so they cannot be "
                "compared. Check --node and --time, or give the time between readings with --period."
            )
        readings = np.full((*shape, len(channels)), np.nan)
        readings[row_epochs, row_nodes] = numbers
        return cls(readings, nodes, channels, row_nodes, row_epochs, table.spelled_times(time), times)

    def rows_at(self, epochs: Sequence[int]) -> NDArray[np.intp]:
        """For each epoch, its earliest row, or that of the latest epoch before it that has any."""
        order = np.lexsort((self.seconds, self.row_epochs))
        occupied, firsts = np.unique(self.row_epochs[order], return_index=True)
        return order[firsts[np.searchsorted(occupied, epochs, side="right") - 1]]

    def positions(self, table: Table) -> NDArray[np.float64]:
        """From a table whose first column is the node, and whose others are coordinates."""
        node, *others = table.frame.columns
        named = [found for name in "xyz" if (found := table.get(name))]
        if not others:
            raise UserError(
                f"{table.source} needs a column of nodes and then their coordinates, such as x and y."
            )
        points = np.column_stack([table.numbers(name) for name in named or others])
        if node in named:
            node = next((name for name in others if name not in named), node)
        places = {
            label_key(name): point
            for name, point in zip(table.texts(node), points, strict=True)
            if name and np.isfinite(point).all()
        }
        if missing := [name for name in self.nodes if label_key(name) not in places]:
            raise UserError(
                f"{table.source} has no position for node {missing[0]!r} ({len(missing)} in all). "
                "Add it, or leave --positions out to choose neighbours from the readings."
            )
        return np.array([places[label_key(name)] for name in self.nodes])


def assign_epochs(
    nodes: NDArray[np.intp],
    times: NDArray[np.float64],
    values: NDArray[np.float64],
    period: float | None = None,
) -> NDArray[np.intp]:
    """Each row's epoch. One lasts until a node reports again, or for three quarters of a period.

    A repeated row shares the epoch of its original. Different readings with one node and time follow
    one another, as when the clock is coarser than the sampling.
    """
    if period is not None and not 0 < period < np.inf:
        raise UserError(f"--period must be more than 0, not {period}.")
    period = period or _usual_period(nodes, times)
    columns = {f"value{index}": column for index, column in enumerate(values.T)}
    rows = pl.DataFrame({"node": nodes, "time": times, **columns})
    distinct = (
        rows.unique(maintain_order=True)
        .with_columns(turn=pl.int_range(pl.len()).over("node", "time"))
        .sort("time", "turn", "node")
    )
    epochs = []
    epoch, start, heard = 0, times.min(), set[int]()
    for node, time in zip(distinct["node"].to_list(), distinct["time"].to_list(), strict=True):
        if node in heard or time - start >= 0.75 * period:
            epoch += max(1, round(min((time - start) / period, _LONGEST_SILENCE)))
            start, heard = time, set()
        heard.add(node)
        epochs.append(epoch)
    placed = distinct.with_columns(epoch=pl.Series(epochs))
    return (
        rows.join(placed, on=rows.columns, how="left", maintain_order="left")["epoch"]
        .to_numpy()
        .astype(np.intp)
    )


def _usual_period(nodes: NDArray[np.intp], times: NDArray[np.float64]) -> float:
    """The typical wait between one node's readings, leaving out the waits that span a lost one."""
    order = np.lexsort((times, nodes))
    waits = np.diff(times[order])[np.diff(nodes[order]) == 0]
    waits = waits[waits > 0]
    if not waits.size:
        return 1.0
    waits = waits[waits >= np.quantile(waits, 0.75) / 20]  # a retransmission is no new reading
    return float(np.median(waits[waits <= 1.6 * np.quantile(waits, 0.15)]))


def _nodes(table: Table, column: str) -> tuple[list[str], NDArray[np.intp]]:
    """The names in order, with node 2 before node 10, and each row's index into them."""
    cells = table.texts(column)
    if cells.has_nulls():
        place = table.place(cells.is_null().arg_true()[0], table.find(column))
        raise UserError(f"{place} is empty. Name the row's node or remove the row.")
    names = sorted(cells.unique(), key=lambda name: (len(name), name))
    if len(names) > MOST_NODES:
        raise UserError(
            f"{table.source}: column {table.find(column)!r} has {len(names):,} different values, and "
            f"the limit is {MOST_NODES:,} nodes. Check --node, or split the file."
        )
    return names, cells.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
