"""Who attacks when. A plan is rounds by nodes, and holds each node's class."""

import numpy as np
from numpy.typing import NDArray

from motewatch.simulator.field import Field, places_within
from motewatch.simulator.settings import Settings, attack_code

Plan = NDArray[np.int8]

# The share of attackers at work in successive bursts, so that a model sees quiet rounds and stormy ones.
_BURST_LEVELS = (1.0, 0.0, 0.5, 0.15, 0.3)
_BURST_ROUNDS = 4

_OUTBREAK_CHANCE = 0.03  # that one starts by itself in an area, each round
_GUARDED_ROUNDS = 3  # after an outbreak, an area cannot catch another for this long
_OUTBREAK_SHARES = (0.03, 0.12)  # of the area's nodes take part


def plan_attacks(settings: Settings, field: Field) -> Plan:
    plan = np.zeros((settings.rounds, settings.nodes), dtype=np.int8)
    if settings.schedule is not None:
        for attack in settings.schedule:
            plan[attack.first_round - 1 : attack.last_round, attack.node - 1] = attack_code(attack.kind)
    elif settings.attacks:
        random = np.random.default_rng([settings.seed, 1])
        kinds = np.array([attack_code(kind) for kind in settings.attacks], dtype=np.int8)
        span = plan[settings.first_attack_round - 1 : settings.last_attack_round]
        if settings.spread is None:
            _plan_attackers(span, kinds, settings, random)
        else:
            _plan_outbreaks(span, kinds, field, settings.spread, random)
    return plan


def _plan_attackers(plan: Plan, kinds: Plan, settings: Settings, random: np.random.Generator) -> None:
    count = settings.attacker_count
    roles, at_work = np.resize(kinds, count), np.ones(count, dtype=bool)
    for index, classes in enumerate(plan):
        if index % (settings.rotate_every or len(plan)) == 0:
            attackers = random.choice(settings.nodes, count, replace=False)
        burst, into_burst = divmod(index, _BURST_ROUNDS)
        if settings.bursts and into_burst == 0:
            at_work = random.random(count) < _BURST_LEVELS[burst % len(_BURST_LEVELS)]
        classes[attackers] = roles * at_work


def _plan_outbreaks(
    plan: Plan, kinds: Plan, field: Field, spread: float, random: np.random.Generator
) -> None:
    """Each area is open, attacked or on guard. An outbreak keeps its kind as it passes to a neighbour."""
    areas = len(field.terrains)
    source, target = np.vstack([field.neighbours(), field.neighbours()[:, ::-1]]).T
    catches, clears = field.of_areas("catches")[target] * spread, field.of_areas("clears")
    kind, guarded_for = np.zeros(areas, dtype=np.int8), np.zeros(areas, dtype=int)
    share, weakness = np.zeros(areas), _weakness(field.area, random)
    for classes in plan:
        incoming = random.choice(kinds, areas) * (random.random(areas) < _OUTBREAK_CHANCE)
        passing = (kind[source] > 0) & (random.random(len(source)) < catches)
        incoming[target[passing]] = kind[source[passing]]
        starts = (kind == 0) & (guarded_for == 0) & (incoming > 0)
        ends = (kind > 0) & (random.random(areas) < clears)
        kind = np.where(starts, incoming, kind * ~ends)
        guarded_for = np.where(ends, _GUARDED_ROUNDS, np.maximum(guarded_for - 1, 0))
        share = np.where(starts, random.uniform(*_OUTBREAK_SHARES, areas), share)
        classes[:] = kind[field.area] * (weakness < share[field.area])


def _weakness(area: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.float64]:
    """Each node's place, from 0 to 1, in the order in which its area's nodes fall."""
    order, place = random.permutation(len(area)), np.empty(len(area))
    place[order] = places_within(area[order])
    return place / np.bincount(area)[area]
