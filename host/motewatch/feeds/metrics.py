"""Prometheus metrics. Counters come from the database, so they carry on across restarts."""

from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from motewatch.sink.hub import Sink
from motewatch.site.tables import used_bytes
from motewatch.situation import situation

# A name, what it means, and a query whose last column is the value. The others are its labels.
_COUNTERS = (
    ("alerts", "Alerts raised.", "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'alerts'"),
    (
        "records",
        "Records stored.",
        "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'records'",
    ),
    ("verdicts", "Records judged on heads.", "SELECT head, class, verdicts FROM totals"),
    ("dropped_frames", "Frames that the sink dropped.", "SELECT cause, frames FROM drops"),
)
_OPEN_ALERTS = (
    "SELECT source, kind, count(*) FROM alerts INDEXED BY open_alerts WHERE ended IS NULL GROUP BY 1, 2"
)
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
        for name, meaning, query in _COUNTERS:
            rows = site.db.execute(query)
            labels = [column[0] for column in rows.description[:-1]]
            yield _filled(CounterMetricFamily(f"motewatch_{name}", meaning, labels=labels), rows)
        overload = self.sink.drops["overload"]
        yield CounterMetricFamily(
            "motewatch_deferred_frames", "Frames that came too fast, and come again.", overload
        )
        now = situation(site)
        yield _gauge("under_attack", "1 while an attack lasts.", [], [[now["under_attack"]]])
        yield _gauge(
            "open_alerts", "Alerts that have not ended.", ["source", "kind"], site.db.execute(_OPEN_ALERTS)
        )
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


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[Sequence]) -> Metric:
    return _filled(GaugeMetricFamily(f"motewatch_{name}", meaning, labels=labels), rows)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, rows: Iterable[Sequence]) -> Metric:
    for *labels, value in rows:
        family.add_metric([str(label) for label in labels], float(value))
    return family
