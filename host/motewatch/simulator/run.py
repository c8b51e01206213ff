"""Playing the rounds, and writing them down."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.simulator.attacks import plan_attacks
from motewatch.simulator.field import make_field
from motewatch.simulator.leach import Network
from motewatch.simulator.settings import CLASSES, NORMAL, Settings
from motewatch.tables.known import WSN_DS_COLUMNS, WSN_DS_LABEL

TRUTH_COLUMNS = ("node", "round", "area", "peer", "arrived", "delivered", "attacker")
_MEASURED = ("Dist_To_CH", "dist_CH_To_BS", "Expaned Energy")  # the rest are whole numbers


def simulate(settings: Settings | None = None) -> pl.DataFrame:
    """One row for each living node in each round: WSN-DS's columns, then `TRUTH_COLUMNS`."""
    settings = settings or Settings()
    field = make_field(settings)
    plan, network = plan_attacks(settings, field), Network(settings, field)
    history: dict[str, NDArray[Any]] = {}
    for index, classes in enumerate(plan):
        for name, values in network.play_round(index, classes).items():
            if index == 0:
                history[name] = np.empty(plan.shape, dtype=np.float64 if name in _MEASURED else np.int64)
            history[name][index] = values
    frame = pl.DataFrame({name: values.ravel() for name, values in history.items()}).with_columns(
        node=np.tile(np.arange(1, settings.nodes + 1), settings.rounds),
        round=np.repeat(np.arange(1, settings.rounds + 1), settings.nodes),
        area=np.tile(field.area + 1, settings.rounds),
        attacker=plan.ravel() != NORMAL,
    )
    # As in WSN-DS, the last three digits of an id are the node. A larger network takes more.
    first_id = pl.col("round") * 10 ** max(3, len(str(settings.nodes)))
    seconds = settings.round_seconds
    return (
        frame.filter(pl.col("alive") == 1)
        .with_columns(
            pl.col(_MEASURED).round(5),
            (first_id + pl.col("node")).alias("id"),
            (first_id + pl.col("peer")).alias("who CH"),
            (pl.col("round") * (int(seconds) if seconds == int(seconds) else seconds)).round(6).alias("Time"),
            pl.lit(pl.Series(CLASSES)).gather(pl.col("class")).alias(WSN_DS_LABEL),
        )
        .select(*WSN_DS_COLUMNS, *TRUTH_COLUMNS)
    )


def layout(settings: Settings | None = None) -> pl.DataFrame:
    """Each node's `x` and `y` in metres, its `area`, and the area's `terrain`."""
    field = make_field(settings or Settings())
    x, y = field.positions.round(2).T
    terrains = pl.Series([terrain.name for terrain in field.terrains]).gather(field.area)
    nodes = np.arange(1, len(x) + 1)
    return pl.DataFrame({"node": nodes, "x": x, "y": y, "area": field.area + 1, "terrain": terrains})
