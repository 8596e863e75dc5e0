"""A status in Prometheus's terms. Each value is read at the scrape, and is absent when unknown."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamer.monitor.overview import Row
from streamer.monitor.status import Status


class Spec(NamedTuple):
    """A metric takes `column` from each row of the status's `part`. Counters end in `_total`."""

    name: str
    part: str
    column: str
    help: str


# fmt: off
STREAM_METRICS = [
    Spec("healthy", "verdict", "healthy", "1 unless a check is failing."),
    Spec("database_up", "verdict", "database_up", "1 if the views can be read."),
    Spec("check_level", "checks", "level", "0 ok, 1 warning, 2 failing."),
    Spec("running_processes", "roles", "running", "Consumers or workers in good order."),
    Spec("events", "totals", "events", "Events in the counts."),
    Spec("positives", "totals", "positives", "Positives in the counts."),
    Spec("products", "totals", "products", "Products in the counts."),
    Spec("counted_records_total", "sources", "counted", "Records that counted."),
    Spec("filtered_records_total", "sources", "filtered", "Records that a filter left out."),
    Spec("duplicate_records_total", "sources", "duplicates", "Events whose id had counted."),
    Spec("forgotten_records_total", "sources", "forgotten", "Events of forgotten users."),
    Spec("rejected_records", "sources", "rejected", "Records rejected, less those retried."),
    Spec("recent_rejected_records", "sources", "recent_rejected",
         "Stored rejects from the last ten minutes."),
    Spec("recent_rejected_ratio", "sources", "recent_rejected_share",
         "Their share of the records in that time."),
    Spec("rejects_stopped", "sources", "rejects_stopped", "1 if records count again after them."),
    Spec("lag_records", "partitions", "lag", "Offsets still to count."),
    Spec("lag_seconds", "partitions", "wait_seconds", "The oldest uncounted record's wait."),
    Spec("lag_check_age_seconds", "partitions", "age_seconds", "Since the broker was asked."),
    Spec("worker_check_age_seconds", "serving", "checked_age_seconds",
         "Since a worker last looked for new events."),
    Spec("worker_interval_seconds", "serving", "interval_seconds", "Its pause between cycles."),
    Spec("evaluation_age_seconds", "serving", "age_seconds", "Since the last cycle that fitted."),
    Spec("serving_auc", "serving", "auc", "The serving model's latest AUC."),
    Spec("serving_auc_high", "serving", "auc_high", "The upper end of its 95% interval."),
    Spec("serving_usual_auc", "serving", "usual_auc", "Its median over the 288 cycles before."),
    Spec("model_auc", "models", "auc", "Each model's latest AUC."),
    Spec("model_slate_auc", "models", "slate_auc", "Its AUC within a slate."),
    Spec("model_serving", "models", "serving", "1 for the model that serves."),
    Spec("list_ndcg", "list_evaluations", "ndcg", "Each list model's latest NDCG at 10."),
    Spec("list_recall_ratio", "list_evaluations", "recall", "Its recall at 10."),
    Spec("list_coverage_ratio", "list_evaluations", "coverage", "The share of items in its lists."),
    Spec("list_serving", "list_evaluations", "serving", "1 if `recommend` used it at that time."),
    Spec("heavy_users", "heavy_users", "users", "Users whose weight in the models is capped."),
    Spec("category_top1_ratio", "category_evaluation", "top1", "The latest top-1 accuracy."),
    Spec("category_top3_ratio", "category_evaluation", "top3", "The latest top-3 accuracy."),
    Spec("offers_placed", "offers", "placed", "Offers that the model has given a category."),
    Spec("offers_waiting", "offers", "waiting", "Offers with no category yet."),
]
PROCESS_METRICS = [
    Spec("service_healthy", "verdict", "healthy", "1 if all its processes are running."),
    Spec("process_running", "processes", "running", "1 unless it is failing or stuck."),
    Spec("process_idle_seconds", "processes", "idle_seconds", "Since its loop last came round."),
    Spec("process_records_total", "processes", "records", "Records that it has read from Kafka."),
    Spec("process_cpu_seconds_total", "processes", "cpu_seconds", "Its processor time."),
]
# fmt: on
LABELS = {
    "checks": ["check"],
    "roles": ["role"],
    "sources": ["source"],
    "partitions": ["source", "partition"],
    "models": ["model"],
    "list_evaluations": ["model"],
    "processes": ["role", "pid"],
}
_LEVELS = {"ok": 0, "warning": 1, "failing": 2}


def stream_metrics(status: Status) -> bytes:
    readable = "totals" in status
    parts = status | {
        "verdict": {"healthy": status["healthy"], "database_up": readable},
        "checks": [{"check": c["name"], "level": _LEVELS[c["state"]]} for c in status["checks"]],
    }
    if readable:
        running = Counter(p["role"] for p in status["processes"] if p["state"] == "running")
        parts["roles"] = [{"role": r, "running": running[r]} for r in ("consumer", "worker")]
        parts["models"] = _models(status)
    return generate_latest(_Scrape(STREAM_METRICS, parts))


def process_metrics(healthy: bool, processes: list[Row]) -> bytes:
    rows = [process | {"running": process["state"] == "running"} for process in processes]
    parts = {"verdict": {"healthy": healthy}, "processes": rows}
    return generate_latest(_Scrape(PROCESS_METRICS, parts))


def _models(status: Status) -> list[Row]:
    """A model that was evaluated with several settings shows its best, which comes first."""
    serving = status["serving"]["model"]
    best: dict[str, Row] = {serving: {}}
    best |= {row["model"]: row for row in reversed(status["evaluations"])}
    return [row | {"model": name, "serving": name == serving} for name, row in best.items()]


class _Scrape(Collector):
    def __init__(self, specs: Iterable[Spec], parts: Status) -> None:
        self._specs = specs
        self._parts = parts

    def collect(self) -> Iterator[Metric]:
        for spec in self._specs:
            labels = LABELS.get(spec.part, [])
            kind = CounterMetricFamily if spec.name.endswith("_total") else GaugeMetricFamily
            family = kind(f"streamer_{spec.name}", spec.help, labels=labels)
            part = self._parts.get(spec.part) or []
            for row in [part] if isinstance(part, dict) else part:
                if row.get(spec.column) is not None:
                    family.add_metric([str(row[label]) for label in labels], row[spec.column])
            yield family
