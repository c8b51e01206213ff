"""A member that wakes, takes part in one round, reports and sleeps.

Install it with `motewatch flash --node N --main member.py`. `take_part` stands in for your protocol, and
`read_temperature` for your sensor: keep their calls to `member`, and put your own code around them.
"""

import os

from mote import Member

ROUND_MS = 60_000


def read_temperature() -> float:
    return 21 + os.urandom(1)[0] / 1000


def take_part(member: Member) -> None:
    # During a drill, `member.drill` names the attack to act out in this round.
    advertisements = 40 if member.drill == "Flooding" else 0
    for _ in range(advertisements):
        member.count("ADV_S")
    member.set("Is_CH", 1 if advertisements else 0)
    if not advertisements:
        member.count("ADV_R", 5)
        member.count("JOIN_S")
        member.count("SCH_R")
        member.set("Dist_To_CH", 18.5)
        # If your data goes to another member, name it with `member.joined(node)`. That one must then
        # count what it receives, in DATA_R, or the head takes it for a liar.
        member.count("DATA_S", 40)
    member.set("Expaned Energy", 0.06 + 0.05 * advertisements)


member = Member()
take_part(member)
if "temperature" in member.columns:
    member.set("temperature", read_temperature())
if not member.report():
    print("the head did not answer")
member.deep_sleep(ROUND_MS * member.interval)
