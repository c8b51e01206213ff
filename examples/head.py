"""A cluster head with a main loop of its own. Install it with `motewatch flash MODEL --main head.py`."""

from mote import Head


def on_alert(node: int, kind: str) -> None:
    """Called once when a node's trouble starts. The sink hears of it whatever you do here."""
    print("node", node, "is accused:", kind)


def packets_at_base_station() -> list[tuple[int, int]]:
    """Replace this with your protocol: (sender, packets) for the data that has come since the last call."""
    return []


with Head(on_alert=on_alert, watchdog=True) as head:
    while True:
        # With the watchdog on, come back to `poll` within eight seconds.
        head.poll(500)
        for sender, packets in packets_at_base_station():
            head.arrived(sender, packets)
