"""User and item counts in Pathway. With no licence key it sends no telemetry."""

import pathway as pw
from job import JOB


class Interaction(pw.Schema):
    user: str
    item: str
    clicked: bool


events = pw.io.kafka.read(
    {
        "bootstrap.servers": JOB.kafka_servers,
        "group.id": JOB.group,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": "10",
        "enable.metrics.push": "false",
    },
    JOB.topic,
    schema=Interaction,
    format="json",
    mode="streaming" if JOB.interval_ms else "static",
    autocommit_duration_ms=JOB.interval_ms or 5000,
    max_backlog_size=50_000,
)
for key in ("user", "item"):
    counts = events.groupby(events[key]).reduce(
        **{f"{key}_id": events[key]},
        events=pw.reducers.count(),
        positives=pw.reducers.sum(pw.cast(int, events.clicked)),
    )
    pw.io.postgres.write(
        counts,
        JOB.database,
        f"{key}_counts",
        output_table_type="snapshot",
        primary_key=[counts[f"{key}_id"]],
    )
pw.run(monitoring_level=pw.MonitoringLevel.NONE)
