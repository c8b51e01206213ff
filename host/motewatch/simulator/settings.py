"""What to simulate."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from motewatch.errors import UserError

CLASSES = ("Normal", "Blackhole", "Grayhole", "Flooding", "TDMA")
ATTACKS = CLASSES[1:]
NORMAL, BLACKHOLE, GRAYHOLE, FLOODING, TDMA = range(len(CLASSES))

MOST_ROWS = 20_000_000
MOST_ROUNDS = 200_000
MOST_NODES_IN_AREA = 2_000


def attack_code(kind: str) -> int:
    for code, name in enumerate(ATTACKS, start=1):
        if name.lower() == kind.strip().lower():
            return code
    raise UserError(f"There is no attack called {kind!r}. Choose from {', '.join(ATTACKS)}.")


@dataclass(frozen=True)
class Attack:
    """`node` acts out `kind` in every round from the first to the last, both included."""

    node: int
    kind: str
    first_round: int = 1
    last_round: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,9}):(\w+)(?::(\d{1,9})(?:-(\d{1,9})?)?)?", text.replace(" ", ""))
        if not match:
            raise UserError(
                f"Cannot read the attack {text!r}. Write it like 17:blackhole or 17:blackhole:5-20."
            )
        node, kind, first, last = match.groups()
        return cls(int(node), kind, int(first or 1), int(last) if last else None)


@dataclass(frozen=True)
class Settings:
    """Nodes, rounds and areas are numbered from 1."""

    nodes: int = 100
    rounds: int = 300
    seed: int = 0
    areas: int | None = None  # each has its own base station; by default, one for about 100 nodes
    positions: Sequence[tuple[float, float]] | None = None  # metres, one a node; by default, random
    varied: bool = False  # areas differ in size, traffic, loss and how attacks fare there

    round_seconds: float = 50
    traffic: float = 1.0  # packets a second, as a multiple of WSN-DS's
    battery_joules: float = math.inf  # a node that has used it up writes no more rows

    attacks: Sequence[str] = ATTACKS  # shared out evenly among the attackers
    attackers: int | None = None  # by default, a fifth of the nodes
    first_attack_round: int = 1
    last_attack_round: int | None = None
    bursts: bool = True  # attackers come and go; if not, they attack in every round
    rotate_every: int | None = None  # choose new attackers after this many rounds
    # Either of these takes the place of `attackers`, `bursts` and `rotate_every`.
    schedule: Sequence[Attack] | None = None
    spread: float | None = None  # outbreaks that pass between areas: 1 as usual, 0 for never passing

    @property
    def area_count(self) -> int:
        return max(1, round(self.nodes / 100)) if self.areas is None else self.areas

    @property
    def attacker_count(self) -> int:
        usual = min(max(self.nodes // 5, len(self.attacks)), self.nodes // 2)
        return usual if self.attackers is None else self.attackers

    def __post_init__(self) -> None:
        _check("The number of nodes", self.nodes, 2, 1_000_000)
        _check("The number of rounds", self.rounds, 1, min(MOST_ROUNDS, MOST_ROWS // self.nodes))
        _check("The seed", self.seed, 0, 2**63)
        _check("The number of areas", self.area_count, -(-self.nodes // MOST_NODES_IN_AREA), self.nodes // 2)
        _check("A round's length in seconds", self.round_seconds, 0.001, 1_000_000)
        _check("The traffic", self.traffic, 0.000001, 1000)
        _check("The battery's joules", self.battery_joules, 0.001, math.inf)
        _check("The number of attackers", self.attacker_count, 0, self.nodes)
        _check_span(self.first_attack_round, self.last_attack_round, self.rounds)
        if self.rotate_every is not None:
            _check("The rounds between changes of attackers", self.rotate_every, 1, math.inf)
        if self.spread is not None:
            _check("The spread", self.spread, 0, 10)
        if self.spread is not None and self.schedule is not None:
            raise UserError("Attacks either spread or follow a schedule. Give only one of the two.")
        if self.positions is not None and len(self.positions) != self.nodes:
            raise UserError(
                f"There are {len(self.positions)} positions for {self.nodes} nodes. Give one each."
            )
        for kind in self.attacks:
            attack_code(kind)
        for attack in self.schedule or ():
            attack_code(attack.kind)
            _check("An attacker's node number", attack.node, 1, self.nodes)
            _check_span(attack.first_round, attack.last_round, self.rounds)


def _check_span(first: int, last: int | None, rounds: int) -> None:
    _check("An attack's first round", first, 1, rounds)
    if last is not None:
        _check("An attack's last round", last, first, math.inf)


def _check(what: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        span = f"at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise UserError(f"{what} must be {span}, not {value:,}.")
