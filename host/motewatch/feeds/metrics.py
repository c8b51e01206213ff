"""Prometheus metrics. Counters come from the database, so they carry on across restarts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from motewatch.sink.hub import Sink
from motewatch.site import alerts
from motewatch.site.contents import used_bytes
from motewatch.site.situation import ever_stored, situation, verdicts_by_head

_HEALTH = {
    "free_heap": ("head_free_heap_bytes", "Free heap."),
    "free_flash": ("head_free_flash_bytes", "Free flash."),
    "uptime": ("head_uptime_seconds", "Time since the head started."),
    "queued": ("head_queued", "How much the head has waiting for the sink."),
    "lost_alerts": ("head_lost_alerts", "Alerts lost from the head's full queue."),
    "forged": ("head_forged_frames", "Forged or damaged frames since the head started."),
}


def metrics_text(sink: Sink) -> bytes:
    registry = CollectorRegistry()
    registry.register(_SinkCollector(sink))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _SinkCollector(Collector):
    def __init__(self, sink: Sink) -> None:
        self.sink = sink

    def collect(self) -> Iterator[Metric]:
        site = self.sink.site
        now, overload = situation(site), self.sink.drops["overload"]
        open_alerts = Counter((alert.source, alert.kind) for alert in alerts.find(site, "open"))
        yield _counter("alerts", "Alerts raised.", [], [[ever_stored(site, "alerts")]])
        yield _counter("records", "Records stored.", [], [[ever_stored(site, "records")]])
        yield _counter("verdicts", "Records judged on heads.", ["head", "class"], verdicts_by_head(site))
        yield _counter(
            "dropped_frames", "Frames that the sink dropped.", ["cause"], now["dropped_frames"].items()
        )
        yield _counter("deferred_frames", "Frames that came too fast, and come again.", [], [[overload]])
        yield _gauge("under_attack", "1 while an attack lasts.", [], [[now["under_attack"]]])
        yield _gauge(
            "open_alerts",
            "Alerts that have not ended.",
            ["source", "kind"],
            [(*key, n) for key, n in open_alerts.items()],
        )
        is_blind = bool(now["blind"] or now["misfit"] or self.sink.trouble)
        yield _gauge("blind", "1 while part of the network cannot be seen.", [], [[is_blind]])
        yield _gauge("storing", "0 while the sink cannot store.", [], [[self.sink.trouble is None]])
        yield _gauge("database_bytes", "The part of the database in use.", [], [[used_bytes(site)]])
        yield from _head_gauges(now["heads"])


def _head_gauges(heads: list[dict]) -> Iterator[Metric]:
    def each(name: str, meaning: str, values: Iterable[float | None]) -> Metric:
        rows = [(head["node"], value) for head, value in zip(heads, values, strict=True) if value is not None]
        return _gauge(name, meaning, ["head"], rows)

    yield each("head_up", "1 while the head reports.", (head["state"] == "reporting" for head in heads))
    yield each("head_heard_timestamp_seconds", "When it was last heard.", (head["heard"] for head in heads))
    yield each("head_model", "The version of its model.", (head["model"] for head in heads))
    yield each("head_resets", "How often it has restarted.", (head["resets"] for head in heads))
    for key, (name, meaning) in _HEALTH.items():
        yield each(name, meaning, (head["health"] and head["health"][key] for head in heads))


def _family(kind: type, name: str, meaning: str, labels: list[str], rows: Iterable[Sequence]) -> Metric:
    """Each row holds the labels' values, and then the metric's."""
    family = kind(f"motewatch_{name}", meaning, labels=labels)
    for *values, value in rows:
        family.add_metric(list(map(str, values)), float(value))
    return family


_counter, _gauge = partial(_family, CounterMetricFamily), partial(_family, GaugeMetricFamily)
