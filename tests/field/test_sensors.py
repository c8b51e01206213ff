import numpy as np

from mote.protocol import ROUND
from motewatch.sink.session import drain
from motewatch.sink.updates import send_model
from motewatch.site import catalog
from motewatch.site.situation import situation
from rig import cluster, connected, model, one, sure_record

MEMBERS = range(10, 30)
HEAP, ROUNDS = 56, 140


def test_a_faulty_sensor_is_named_beside_the_classifier_even_after_an_update(site):
    noise = np.random.default_rng(0)

    def play(rounds, offset):
        for _ in range(rounds):
            shared = 20 + noise.normal(0, 0.05)
            for node in MEMBERS:
                reading = shared + node / 10 + noise.normal(0, 0.1) + (offset if node == 17 else 0)
                members.report(node, [*sure_record("Normal"), reading])
            head.call(ROUND, b"\1")

    with (
        cluster(site, MEMBERS, emulator={"heap_kb": 64}, readings=["temperature"]) as (board, members),
        connected(site, board.port) as (sink, head),
    ):
        play(40, 0)
        drain(sink, head)
        assert not situation(site)["alerts"]
        send_model(
            site, head, catalog.add_model(site, model(seed=1))
        )  # it restarts, and must not start learning anew
        play(20, 3)
        drain(sink, head)
    assert [(alert["node"], alert["source"]) for alert in situation(site)["alerts"]] == [(17, "sensor")]
    assert 23 < one(site, "SELECT value FROM readings WHERE node = 17 ORDER BY time DESC, rowid DESC") < 26
