import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rigs.hosted_head import HostedHead
from motewatch.records import Column
from motewatch.site import network_map
from rig import eventually
from sinks import add_alert, add_head
from support import ROOT


def routes(api):
    paths = api.get("/api/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


def test_every_route_needs_the_token(api):
    assert len(routes(api)) > 20
    for method, path in [*routes(api), ("GET", "/api/openapi.json")]:
        for wrong in ("", "Bearer wrong", api.headers["Authorization"][:-1]):
            assert api.request(method, path, headers={"Authorization": wrong}).status_code == 401, path


def test_every_route_is_documented(api):
    manual = (ROOT / "docs/feeds.md").read_text()
    assert [route for route in routes(api) if "`{} {}`".format(*route) not in manual] == []


def test_other_names_and_origins_are_refused_even_with_the_token(api):
    assert api.get("/api/alerts", headers={"Host": "localhost:9"}).status_code == 200
    assert api.get("/api/alerts", headers={"Origin": str(api.base_url)}).status_code == 200
    for headers in ({"Host": "elsewhere.example"}, {"Origin": "http://127.0.0.1:9"}, {"Origin": "null"}):
        assert api.get("/api/alerts", headers=headers).status_code == 403
    assert "frame-ancestors 'none'" in api.get("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize("request_", [
    ("GET", "/api/alerts?limit=0", None, 400),
    ("GET", f"/api/alerts?after={2**64}", None, 400),
    ("GET", "/api/alerts/7", None, 404),
    ("GET", "/api/nodes/7", None, 404),
    ("GET", "/api/timeline?span=century", None, 400),
    ("GET", "/api/tables/sqlite_master.csv", None, 404),
    ("POST", "/api/labels", {"labels": {"7": "Normal"}}, 400),
    ("POST", "/api/labels/span", {"label": "Jam", "node": 7, "since": "teatime"}, 400),
    ("POST", "/api/labels", {"labels": {"7": "x" * 2**20}}, 413),
    ("POST", "/api/rollouts", {"version": 7}, 400),
], ids=lambda request_: request_[1])  # fmt: skip
def test_a_bad_request_gets_one_sentence(api, request_):
    method, path, body, status = request_
    answer = api.request(method, path, json=body)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])


def test_alerts_are_filtered_paged_and_acknowledged(site, api):
    for node in range(10, 15):
        add_alert(site, node, head=1 + node % 2, ended=time.time() if node == 12 else None)

    def nodes(**query):
        return [alert["node"] for alert in api.get("/api/alerts", params=query).json()]

    assert nodes() == [14, 13, 12, 11, 10]
    assert nodes(after=2, limit=2) == [12, 13]
    assert nodes(before=3) == [11, 10]
    assert nodes(state="open", head=1) == [14, 10]
    assert api.post("/api/alerts/acknowledge", json={"ids": [1, 2, 99]}).json() == {"changed": 2}
    assert api.post("/api/alerts/acknowledge", json={"ids": [2, 3], "acknowledged": False}).json() == {
        "changed": 1
    }
    assert nodes(state="unacknowledged") == [14, 13, 12, 11]


def test_waiting_for_changes_ends_with_an_alert(site, api):
    seen = api.get("/api/changes").json()["mark"]
    assert api.get("/api/changes", params={"seen": seen, "wait": 0.2}).json()["mark"] == seen
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, "/api/changes", params={"seen": seen, "wait": 50})
        add_alert(site, 10)
        assert waiting.result(40).json()["mark"] != seen


@pytest.mark.parametrize("span", ["hour", "day", "week", "month", "year"])
def test_every_span_adds_up_to_the_same_counts_and_readings(site, api, span):
    minute = time.time() // 60 * 60
    adding = (
        "INSERT INTO counts VALUES (?, ?, 1, ?, ?, ?5) ON CONFLICT DO UPDATE SET verdicts = verdicts + ?5"
    )
    for row in [
        (minute, 1, "Jam", 1, 2),
        (minute, 1, "Jam", 1, 3),
        (minute - 1800, 2, "Jam", 1, 7),
        (minute, 1, "Normal", 0, 50),
    ]:
        site.db.execute(adding, row)
    site.db.execute("INSERT INTO involvement VALUES (10, ?, 1, 1, 'Jam', 4)", (minute,))
    site.db.executemany(
        "INSERT INTO readings VALUES (10, ?, 1, 'heat', ?)", [(minute, v) for v in (1, 2, 6, None)]
    )

    def totals(**scope):
        found = api.get("/api/timeline", params={"span": span, **scope}).json()
        return {each["class"]: sum(each["verdicts"]) for each in found["attacks"]}, sum(
            found["records"] or []
        )

    assert (totals(), totals(head=1), totals(node=10)) == (
        ({"Jam": 12}, 62),
        ({"Jam": 5}, 55),
        ({"Jam": 4}, 0),
    )
    (channel,) = api.get("/api/nodes/10/readings", params={"span": span}).json()["channels"]
    assert [(point["low"], point["mean"], point["high"]) for point in channel["points"]] == [(1, 3, 6)]


def test_the_map_shows_each_nodes_gravest_state_and_only_clusters_when_large(site, api, monkeypatch):
    add_head(site, 1, [10, 11, 12])
    add_head(site, 2, [20])
    site.db.execute("UPDATE heads SET heard = heard - 3600 WHERE node = 2")
    site.db.execute("INSERT INTO involvement VALUES (13, 0, 1, 1, 'Jam', 1)")
    add_alert(site, 10)
    add_alert(site, 10, "silent", source="silence")
    add_alert(site, 11, "stuck", source="sensor")
    clusters = api.get("/api/map").json()["clusters"]
    states = {each["node"]: each["state"] for cluster in clusters for each in [cluster, *cluster["nodes"]]}
    assert states == {
        1: "well",
        10: "attack",
        11: "fault",
        12: "well",
        13: "well",
        2: "silent",
        20: "unknown",
    }
    assert api.get("/api/nodes/13").json()["head"] == 1

    monkeypatch.setattr(network_map, "NODE_LIMIT", 4)
    first = api.get("/api/map").json()["clusters"][0]
    assert (first["nodes"], first["troubled"]) == (None, {"attack": 1, "fault": 1})
    assert len(api.get("/api/map?head=1").json()["clusters"][0]["nodes"]) == 4


def test_the_forecast_is_worked_out_in_the_background(site, api):
    HostedHead(site, (Column("level"),)).feed(np.ones((5, 1), np.float32), np.arange(10, 15))
    assert api.get("/api/forecast").json()["running"]
    done = eventually(lambda: (job := api.get("/api/forecast").json())["finished"] and job, 120)
    assert [region["region"] for region in done["result"]["regions"]] == ["1"]


def test_prometheus_reads_the_metrics(site, api):
    name = 'odd "class"\n'
    add_head(site, model=3)
    add_alert(site, 10, name)
    site.db.execute("INSERT INTO totals VALUES (1, ?, 1, 9)", (name,))
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {(each.name, *sorted(each.labels.values())): each.value for f in families for each in f.samples}
    assert samples["motewatch_under_attack",] == samples["motewatch_alerts_total",] == 1
    assert samples["motewatch_verdicts_total", "1", name] == 9
    assert samples["motewatch_open_alerts", "model", name] == 1
    assert samples["motewatch_head_model", "1"] == 3
