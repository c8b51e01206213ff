"""A member that wakes, takes part in one round, reports and sleeps.

Install it with `motewatch flash --node N --main member.py`. `take_part` stands in for your protocol:
keep its calls to `member`, and put your radio code around them.
"""

from mote import Member

ROUND_MS = 60_000
PARENT = 10  # the node that this one sends its data to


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
        member.joined(PARENT)
        member.set("Dist_To_CH", 18.5)
        member.count("DATA_S", 40)
    member.set("Expaned Energy", 0.06 + 0.05 * advertisements)


member = Member()
take_part(member)
if not member.report():
    print("the head did not answer")
member.deep_sleep(ROUND_MS * member.interval)
