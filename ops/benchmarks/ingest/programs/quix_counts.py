"""User and item counts in Quix Streams, in one of two ways.

`state` uses its own parts: `group_by`, state in RocksDB, and its PostgreSQL sink.
`sink` is much faster: a batching sink of ours adds up each checkpoint's events.
"""

import gc
import multiprocessing
import sys
import time
from collections import Counter

import psycopg2
from job import JOB
from quixstreams import Application
from quixstreams.sinks import BaseSink
from quixstreams.sinks.community.postgresql import PostgreSQLSink

ADD = """
INSERT INTO {key}_counts AS c ({key}_id, events, positives)
SELECT * FROM unnest(%s::text[], %s::bigint[], %s::bigint[])
ON CONFLICT ({key}_id) DO UPDATE
SET events = c.events + excluded.events, positives = c.positives + excluded.positives
"""


class CountingSink(BaseSink):
    """At least once: after a crash, the events since the last checkpoint can count twice."""

    def setup(self):
        self.connection = psycopg2.connect(**JOB.database)
        self.values = []

    def add(self, value, key, timestamp, headers, topic, partition, offset):
        self.values.append(value)

    def flush(self):
        values, self.values = self.values, []
        clicks = [value for value in values if value["clicked"]]
        with self.connection, self.connection.cursor() as cursor:
            for key in ("user", "item"):
                events = Counter([value[key] for value in values])
                positives = Counter([value[key] for value in clicks])
                ids = sorted(events)
                columns = ids, [events[i] for i in ids], [positives.get(i, 0) for i in ids]
                cursor.execute(ADD.format(key=key), columns)


def count_in_state(events, key):
    def count(event, state):
        seen, positives = state.get("counts", (0, 0))
        seen, positives = seen + 1, positives + event["clicked"]
        state.set("counts", (seen, positives))
        return {f"{key}_id": event[key], "events": seen, "positives": positives}

    sink = PostgreSQLSink(
        **{"port": 5432, "password": ""} | JOB.database,
        table_name=f"{key}_counts",
        schema_auto_update=False,
        primary_key_columns=f"{key}_id",
        upsert_on_primary_key=True,
        include_metadata=False,
    )
    events.apply(count, stateful=True).sink(sink)


def consume(way, processed, number):
    def note(*_):
        processed[number] += 1

    # The collector would otherwise walk the buffered events again and again.
    gc.disable()
    app = Application(
        JOB.kafka_servers,
        consumer_group=JOB.group,
        auto_offset_reset="earliest",
        commit_interval=(JOB.interval_ms or 5000) / 1000,
        consumer_poll_timeout=(JOB.interval_ms or 100) / 1000,
        consumer_extra_config={
            "fetch.queue.backoff.ms": 10,
            "heartbeat.interval.ms": 100,
            "enable.metrics.push": False,
        },
        state_dir=f"state-{number}",
        on_message_processed=note,
        loglevel="WARNING",
    )
    events = app.dataframe(app.topic(JOB.topic, key_deserializer="str"))
    if way == "sink":
        events.sink(CountingSink())
    else:
        # The topic is keyed by user already.
        count_in_state(events, "user")
        count_in_state(events.group_by("item"), "item")
    app.run()


def main(way, processes):
    """Run consumers in one group, and stop them when they have seen every event."""
    context = multiprocessing.get_context("fork")
    processed = context.RawArray("q", processes)
    children = [context.Process(target=consume, args=(way, processed, n)) for n in range(processes)]
    for child in children:
        child.start()
    # `group_by` sends each event through a second topic.
    goal = JOB.events * (1 if way == "sink" else 2)
    while (JOB.interval_ms or sum(processed) < goal) and all(c.is_alive() for c in children):
        time.sleep(0.05)
    for child in children:
        child.terminate()
    for child in children:
        # Now and then a consumer hangs as it leaves the group.
        child.join(30)
        child.kill()
        child.join()
    # One that a signal ended may have had nothing left to write. The check of the counts tells.
    sys.exit(any(child.exitcode > 0 for child in children))


if __name__ == "__main__":
    main(sys.argv[1], JOB.workers)
