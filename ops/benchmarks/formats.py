"""python -m ops.benchmarks.formats [--events N] [--repeats N]

Counts the same synthetic events in every format, checks each user's and item's counts against
a tally, and prints each rate beside plain JSON's. Needs the `dev` extra, and servers named by
STREAMER_DATABASE_URL and STREAMER_KAFKA_SERVERS. It makes and drops its own databases and topics.
"""

import argparse
import io
import os
import statistics
import tempfile
import threading
import time
import uuid
from collections import defaultdict
from functools import partial
from pathlib import Path

import fastavro
import numpy as np
import polars as pl

from ops.benchmarks.databases import scratch_database
from ops.benchmarks.ingest.systems import TABLES
from ops.benchmarks.ingest.workloads import check_counts, tally
from streamer.cli.output import print_table
from streamer.config.settings import Settings
from streamer.features import WRITERS
from streamer.pipeline.decode.frames import json_lines
from streamer.pipeline.decoders import decoder_for
from streamer.pipeline.files.load import load_file
from streamer.pipeline.kafka.client.member import CHUNK_RECORDS
from streamer.pipeline.kafka.consumer import Consumer
from tests.pipeline.decode.decoding import in_buffer
from tests.pipeline.decode.registry import StandInRegistry, avro_record, message_class, proto_fields
from tests.support.kafka import Broker

SLATE_ITEMS = 20
MAPPED = {"user": "context.userId", "item": "properties.sku", "clicked": "properties.tapped"}


def generate(count, users):
    random = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "user": random.integers(users, size=count),
            "item": random.zipf(1.3, count) % 4000,
            "clicked": random.random(count) < 0.2,
        }
    )


def encodings(events, registry):
    """Each format's name, topic options and records. The heads are Confluent's serialisers' own."""
    plain = json_lines(events)
    yield "plain JSON", {}, plain
    nested = events.select(
        context=pl.struct(userId="user"), properties=pl.struct(sku="item", tapped="clicked")
    )
    yield "mapped JSON", {"fields": MAPPED}, json_lines(nested)
    slates = (
        events.sort("user", maintain_order=True)
        .group_by("user", slate=pl.int_range(pl.len()).over("user") // SLATE_ITEMS)
        .agg(items=pl.struct(id="item", clicked="clicked"))
        .sort("slate", "user")
    )
    each = {"each": "items", "fields": {"item": "@each.id", "clicked": "@each.clicked"}}
    yield f"slates of {SLATE_ITEMS}", each, json_lines(slates.drop("slate"))
    yield "Connect's envelope", {}, [b'{"schema":null,"payload":%s}' % value for value in plain]
    first = events.row(0, named=True)
    head = registry.json({"title": "Event", "type": "object"})(first)[:5]
    yield "JSON Schema", {"format": "json-schema"}, [head + value for value in plain]

    schema = avro_record(user="string", item="string", clicked="boolean")
    head, parsed = registry.avro(schema)(first)[:5], fastavro.parse_schema(schema)

    def avro(event):
        buffer = io.BytesIO()
        fastavro.schemaless_writer(buffer, parsed, event)
        return head + buffer.getvalue()

    yield "Avro", {"format": "avro"}, list(map(avro, events.iter_rows(named=True)))
    fields = proto_fields(user="string", item="string", clicked="bool")
    message = message_class("Event", f'name: "e.proto" message_type {{ name: "Event" {fields} }}')
    head = registry.protobuf(message)(first)[:6]
    bodies = (message(**event).SerializeToString() for event in events.iter_rows(named=True))
    yield "Protobuf", {"format": "protobuf"}, [head + body for body in bodies]


def decoding_rate(settings, values):
    decoder = decoder_for(settings.all_topics()[0], settings)
    seconds = []
    for _ in range(20):
        # A buffer keeps the objects that it has made, so each round needs a new one.
        records = in_buffer(values[:CHUNK_RECORDS])
        start = time.process_time()
        count = sum(decoded.interactions.height for _, decoded in decoder.pieces(records))
        seconds.append(time.process_time() - start)
    return count / statistics.median(seconds)


def consume(settings, database):
    alone = settings.model_copy(update={"group": f"formats-{uuid.uuid4().hex}"})
    Consumer(alone, database, WRITERS, threading.Event(), drain=True).run()


def timed(count, expected):
    """Wall and processor seconds to count into an empty database, which is then checked."""
    with scratch_database() as (url, database):
        start = np.array([time.perf_counter(), time.process_time()])
        count(database)
        seconds = np.array([time.perf_counter(), time.process_time()]) - start
        check_counts(url, TABLES["streamer"], expected)
    return seconds


def main():
    parser = argparse.ArgumentParser(prog="python -m ops.benchmarks.formats")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--users", type=int, default=6000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    events = generate(arguments.events, arguments.users).cast(
        {"user": pl.String, "item": pl.String}
    )
    expected = tally(events)
    jobs, decoding, seconds = {}, {}, defaultdict(list)
    with (
        StandInRegistry() as registry,
        Broker(os.environ["STREAMER_KAFKA_SERVERS"]) as broker,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, options, values in encodings(events, registry):
            topic = {"name": broker.create(partitions=2), "kind": "interactions", **options}
            broker.send(topic["name"], values)
            settings = Settings(
                kafka_servers=broker.servers, topics=[topic], schema_registry_url=registry.url
            )
            jobs[name], decoding[name] = partial(consume, settings), decoding_rate(settings, values)
        writers = {
            "CSV": events.write_csv,
            "JSON Lines": events.write_ndjson,
            "Parquet": events.write_parquet,
        }
        for name, write in writers.items():
            write(Path(folder, name))
            jobs[f"load, {name}"] = partial(
                load_file, writers=WRITERS, kind="interactions", path=Path(folder, name)
            )
        # In turns, so that a slow spell falls on all alike.
        for _ in range(arguments.repeats):
            for name, job in jobs.items():
                seconds[name].append(timed(job, expected))
    rates = {name: len(events) / np.median(seconds[name], axis=0) for name in jobs}
    print_table(
        ("format", "events/s", "of plain JSON", "events/CPU s", "decoder alone, events/CPU s"),
        [
            (
                name,
                f"{wall:,.0f}",
                f"{wall / rates['plain JSON'][0]:.0%}",
                f"{processor:,.0f}",
                f"{decoding[name]:,.0f}" if name in decoding else "",
            )
            for name, (wall, processor) in rates.items()
        ],
    )
    print("Every run gave the counts of the tally.")


if __name__ == "__main__":
    main()
