"""One round of LEACH: election, advertisements, joins, TDMA schedules, data, and the energy they cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.simulator import radio
from motewatch.simulator.field import AREA_METRES, Field, places_within
from motewatch.simulator.radio import Floats
from motewatch.simulator.settings import BLACKHOLE, FLOODING, GRAYHOLE, NORMAL, TDMA, Settings

Flags = NDArray[np.bool_]
Counts = NDArray[np.intp]
Columns = dict[str, NDArray[Any]]

HEAD_SHARE = 0.05
# In WSN-DS, a cluster of n members fits 1440 / (n + 5) frames into its round of 50 s, and a node
# with no cluster sends 13 packets.
_SLOTS_A_SECOND = 1440 / 50
_SPARE_SLOTS = 5
_SLOTS_A_LONE_PACKET = 110

_FLOOD_ADVERTISEMENTS = (3, 45)
_FLOOD_REACH = 1.5  # a flooder shouts, and so seems this much nearer
_GRAYHOLE_FORWARDS = (0.05, 0.7)
_CONGESTION_CHANCE = 0.1  # that an honest head finds the channel busy, and forwards only:
_CONGESTED_FORWARDS = (0.55, 1.0)


@dataclass(frozen=True)
class Clusters:
    """One value a node."""

    is_head: Flags
    heard: Counts  # different heads
    joins: Flags
    head: Counts  # the node that it asked to join; else itself
    code: Counts  # that head's spreading code, from 1
    distance: Floats  # to that head, in truth
    apparent_distance: Floats


class Network:
    def __init__(self, settings: Settings, field: Field) -> None:
        self._field = field
        self._random = np.random.default_rng([settings.seed, 2])
        self._nodes = np.arange(settings.nodes)
        self._loss = field.of_areas("loss")[field.area]
        traffic = settings.traffic * field.of_areas("traffic")[field.area]
        self._slots = _SLOTS_A_SECOND * settings.round_seconds * traffic
        # A small area elects a larger share, so that it is seldom without a head.
        sizes = np.bincount(field.area)[field.area]
        self._epoch_rounds = np.clip(sizes // 2, 2, round(1 / HEAD_SHARE))
        self._has_served = np.zeros(settings.nodes, dtype=bool)
        self._battery = np.full(settings.nodes, float(settings.battery_joules))

    def play_round(self, index: int, classes: NDArray[np.int8]) -> Columns:
        alive = self._battery > 0
        # Every attack starts by seizing the head's role.
        is_head = (self._elect(index) | (classes != NORMAL)) & alive
        flood = self._random.integers(*_FLOOD_ADVERTISEMENTS, len(classes))
        clusters = self._form_clusters(is_head, alive, classes)
        columns: Columns = {
            "alive": alive,
            "Is_CH": is_head,
            "ADV_S": is_head * np.where(classes == FLOODING, flood, 1),
            "ADV_R": clusters.heard,
            "JOIN_S": clusters.joins,
            "Dist_To_CH": clusters.apparent_distance,
            "send_code": clusters.code,
            "peer": (is_head | clusters.joins) * (clusters.head + 1),
        }
        columns |= self._schedule(clusters, classes)
        columns |= self._send_data(clusters, classes, columns)
        columns["Expaned Energy"] = np.minimum(self._energy(clusters, columns), self._battery)
        self._battery -= columns["Expaned Energy"]
        # With fewer than two members there is nothing to collide, and so no attack to see.
        columns["class"] = np.where((classes == TDMA) & (columns["JOIN_R"] < 2), NORMAL, classes)
        return columns

    def _elect(self, index: int) -> Flags:
        """LEACH's threshold, p / (1 - p (r mod 1/p)): every node serves once an epoch."""
        into_epoch = index % self._epoch_rounds
        self._has_served &= into_epoch > 0
        elected = ~self._has_served & self._happens(1 / (self._epoch_rounds - into_epoch))
        self._has_served |= elected
        return elected

    def _form_clusters(self, is_head: Flags, alive: Flags, classes: NDArray[np.int8]) -> Clusters:
        """Each node joins the loudest head that it hears in its own area."""
        heads = np.flatnonzero(is_head)
        table = np.full((len(self._field.terrains), 1), -1)
        if len(heads):
            places = places_within(self._field.area[heads])
            table = np.full((len(table), places.max() + 1), -1)
            table[self._field.area[heads], places] = heads
        offers = table[self._field.area]  # nodes by the heads of their area, padded with -1
        x, y = self._field.positions.T
        distance = np.sqrt(np.square(x[:, None] - x[offers]) + np.square(y[:, None] - y[offers]))
        heard = (offers >= 0) & (offers != self._nodes[:, None])
        heard &= self._happens(radio.delivery_chance(self._loss[:, None], distance))
        apparent = self._misjudge(distance) / np.where(classes == FLOODING, _FLOOD_REACH, 1)[offers]
        choice = np.where(heard, apparent, np.inf).argmin(axis=1)
        joins, chosen = alive & ~is_head & heard.any(axis=1), (self._nodes, choice)
        return Clusters(
            is_head=is_head,
            heard=heard.sum(axis=1),
            joins=joins,
            head=np.where(joins, offers[chosen], self._nodes),
            code=joins * (choice + 1),
            distance=joins * distance[chosen],
            apparent_distance=joins * apparent[chosen],
        )

    def _schedule(self, clusters: Clusters, classes: NDArray[np.int8]) -> Columns:
        link = radio.delivery_chance(self._loss, clusters.distance)
        admitted = clusters.joins & self._happens(link)
        members = np.bincount(clusters.head[admitted], minlength=len(classes))
        scheduled = admitted & self._happens(link)
        rank, order = np.zeros_like(members), self._random.permutation(np.flatnonzero(admitted))
        rank[order] = places_within(clusters.head[order]) + 1
        return {
            "JOIN_R": members,
            # A scheduling attacker tells each member apart, so as to give them all one slot.
            "SCH_S": np.where(classes == TDMA, members, members > 0),
            "SCH_R": scheduled,
            "Rank": rank * scheduled,
        }

    def _send_data(self, clusters: Clusters, classes: NDArray[np.int8], columns: Columns) -> Columns:
        """Members send once a frame and heads forward one aggregate. A node with no slot sends directly."""
        head, members, scheduled = clusters.head, columns["JOIN_R"], columns["SCH_R"]
        slots_a_packet = np.where(members > 0, members + _SPARE_SLOTS, _SLOTS_A_LONE_PACKET)
        frames = np.maximum(np.rint(self._slots / slots_a_packet), 1).astype(np.intp)
        sent = ~clusters.is_head * np.where(scheduled, frames[head], frames)
        collides = (classes == TDMA) & (members > 1)
        link = radio.delivery_chance(self._loss, clusters.distance)
        reached_head = self._random.binomial(sent * (scheduled & ~collides[head]), link)
        to_base = self._random.binomial(frames * ~(scheduled | collides), self._forwarding(clusters, classes))
        base_distance = self._field.base_distance
        arrived = self._random.binomial(to_base, radio.delivery_chance(self._loss, base_distance))
        carried = self._random.binomial(reached_head, (arrived / frames)[head])
        return {
            "DATA_S": sent,
            "DATA_R": np.bincount(head, reached_head, len(head)),
            "Data_Sent_To_BS": to_base,
            "dist_CH_To_BS": (to_base > 0) * self._misjudge(base_distance),
            "arrived": arrived,
            "delivered": np.where(scheduled, carried, arrived),
        }

    def _forwarding(self, clusters: Clusters, classes: NDArray[np.int8]) -> Floats:
        """The share of its packets for the base station that each node really sends."""
        count = len(classes)
        congested = clusters.is_head & self._happens(np.full(count, _CONGESTION_CHANCE))
        share = np.where(congested, self._random.uniform(*_CONGESTED_FORWARDS, count), 1)
        share = np.where(classes == GRAYHOLE, self._random.uniform(*_GRAYHOLE_FORWARDS, count), share)
        return share * (classes != BLACKHOLE)

    def _energy(self, clusters: Clusters, columns: Columns) -> Floats:
        area, advertisements = self._field.area, columns["ADV_S"]
        # ADV_R counts different heads, but every copy of a flood has to be received.
        overheard = np.bincount(area, advertisements)[area] - advertisements
        reach = AREA_METRES * np.sqrt(2) * np.where(advertisements > 1, _FLOOD_REACH, 1)
        return (
            (advertisements + columns["SCH_S"]) * radio.sending_joules(radio.CONTROL_BITS, reach)
            + (overheard + columns["JOIN_R"] + columns["SCH_R"]) * radio.CONTROL_BITS * radio.ELECTRONICS
            + clusters.joins * radio.sending_joules(radio.CONTROL_BITS, clusters.distance)
            + columns["SCH_R"] * columns["DATA_S"] * radio.sending_joules(radio.DATA_BITS, clusters.distance)
            + columns["DATA_R"] * radio.DATA_BITS * (radio.ELECTRONICS + radio.AGGREGATION)
            + columns["Data_Sent_To_BS"] * radio.sending_joules(radio.DATA_BITS, self._field.base_distance)
        )

    def _happens(self, chance: Floats) -> Flags:
        return self._random.random(chance.shape, dtype=np.float32) < chance

    def _misjudge(self, metres: Floats) -> Floats:
        return metres * np.exp(radio.SHADOWING * self._random.standard_normal(metres.shape, dtype=np.float32))
