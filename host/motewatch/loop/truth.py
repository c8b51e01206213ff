"""Labelling from a table's own labels, where a demonstration or a study stands in for the operator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mote.packing import pack
from mote.protocol import NO_NODE
from motewatch.loop import labels
from motewatch.models import Column, Records
from motewatch.replay import nodes_of
from motewatch.site import Site
from motewatch.tables import Table


@dataclass(frozen=True)
class Stream:
    records: Records
    nodes: NDArray[np.int64]
    truth: NDArray[np.str_]

    @classmethod
    def of(cls, table: Table, columns: Sequence[Column], label: str | None = None) -> Self:
        return cls(table.records(columns), nodes_of(table, None), table.labels(label))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, chosen: Any) -> "Stream":
        return Stream(self.records[chosen], self.nodes[chosen], self.truth[chosen])

    def label(self, site: Site) -> dict[str, Any]:
        """Give its true label to each record of this stream that has come up and has none."""
        truth = {
            (node, pack(record)): name
            for node, record, name in zip(
                self.nodes.tolist(), self.records.tolist(), self.truth.tolist(), strict=True
            )
        }
        waiting = site.db.execute(
            "SELECT id, coalesce(node, ?), packed FROM records WHERE id NOT IN (SELECT record FROM labels)",
            (NO_NODE,),
        )
        wanted = {record: truth[node, packed] for record, node, packed in waiting if (node, packed) in truth}
        return labels.label_records(site, wanted, "from the data's own labels")
