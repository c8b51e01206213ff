"""Spoilt transfers into `mote.update`, from a sender who has the link's key but not the update key.

Only a whole, authentic and new file may reach a slot or the roster, and a sound transfer must still work after.
"""

import json
import struct
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

from fuzzing.board import ARCH, pretend
from fuzzing.mutation import mutate
from mote.protocol import BEGIN, CHUNK, DONE, FINISH, MODEL_TARGET, ROSTER_TARGET, TRUSTED
from motewatch.sink.updates import update_header

KEY, LIMIT, SERIAL = b"k" * 16, 600, 5
START = {
    "a0.mpy": b"running",
    "a1.mpy": b"spare",
    "aroster": struct.pack("<I", SERIAL),
    "aslots": json.dumps([0, TRUSTED, SERIAL]).encode(),
}
Step = tuple[int, bytes]


class Offer(NamedTuple):
    key: bytes
    serial: int
    target: int
    arch: str
    data: bytes

    def steps(self) -> list[Step]:
        places = range(0, len(self.data), 220)
        chunks = [(CHUNK, struct.pack("<I", at) + self.data[at : at + 220]) for at in places]
        return [(BEGIN, update_header(*self)), *chunks, (FINISH, b"")]

    @property
    def is_sound(self) -> bool:
        return self.key == KEY and self.arch == ARCH and len(self.data) <= LIMIT


def prepare(folder: Path) -> Callable[[Random], str]:
    pretend(folder, UPDATE_KEY=KEY, UPDATE_LIMIT=LIMIT, WIDTH=1)
    from mote import slots, update

    def installed() -> dict[str, bytes]:
        return {name: (folder / name).read_bytes() for name in START}

    def send(steps: list[Step], offers: list[Offer]) -> int:
        """Return how many files were taken."""
        taken, before = 0, installed()
        for command, body in steps:
            status, size = struct.unpack("<BI", update.obey(command, body))
            assert size <= LIMIT, "the file outgrew its limit"
            if command == FINISH and status == DONE:
                after = installed()
                assert any(_explains(offer, before, after) for offer in offers), "a bad file was taken"
                taken, before = taken + 1, after
        assert installed() == before, "a refused transfer changed something"
        return taken

    def case(random: Random) -> str:
        for path in folder.iterdir():
            path.unlink()
        for name, data in START.items():
            (folder / name).write_bytes(data)
        offers = [_offer(random) for _ in range(random.randint(1, 3))]
        taken = send(_spoil(random, [step for offer in offers for step in offer.steps()]), offers)
        last = Offer(KEY, slots.read()[2] + 1, MODEL_TARGET, ARCH, b"sound")
        assert send(last.steps(), [last]) == 1, "a sound transfer no longer works"
        return "an authentic file was taken" if taken else "nothing was taken"

    return case


def _offer(random: Random) -> Offer:
    serial = SERIAL + random.choice((1, 1, 2, 3, 0, -1))
    return Offer(
        random.choice((KEY, KEY, KEY, b"x" * 16)),
        serial,
        random.choice((MODEL_TARGET, ROSTER_TARGET)),
        random.choice((ARCH, ARCH, ARCH, "rv32imc")),
        struct.pack("<I", serial) + random.randbytes(random.randrange(LIMIT + 20)),
    )


def _spoil(random: Random, steps: list[Step]) -> list[Step]:
    for _ in range(random.randint(1, 3)):
        at, other = random.randrange(len(steps)), random.randrange(len(steps))
        command, body = steps[at]
        match random.randrange(7):
            case 0 if len(steps) > 1:
                del steps[at]
            case 1:
                steps.insert(other, steps[at])
            case 2:
                steps[at], steps[other] = steps[other], steps[at]
            case 3:
                steps[at] = random.choice((BEGIN, CHUNK, FINISH)), body
            case _:
                steps[at] = command, mutate(random, body)
    return steps


def _explains(offer: Offer, before: dict[str, bytes], after: dict[str, bytes]) -> bool:
    """Whether the change is that of taking this offer, and the offer may be taken."""
    running, _, serial = json.loads(before["aslots"])
    if offer.target == ROSTER_TARGET:
        serial, change = int.from_bytes(before["aroster"][:4], "little"), {"aroster": offer.data}
    else:
        change = {f"a{1 - running}.mpy": offer.data, "aslots": after["aslots"]}
    return offer.is_sound and offer.serial > serial and after == before | change
