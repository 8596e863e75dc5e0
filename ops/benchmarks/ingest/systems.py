"""What is measured: Streamer, its rivals, the ceilings and the baseline, and how each starts."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from string import Template
from typing import Literal

from psycopg2.extensions import parse_dsn

from ops.benchmarks.ingest.installs import PROGRAMS, flink_class_path, python_with
from ops.benchmarks.ingest.processes import Program
from ops.benchmarks.ingest.servers import STREAMER, Servers
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import migrate
from tests.support.postgres import new_database, query

QUIX = ("quixstreams[postgresql]==3.28.1", "confluent-kafka==2.12.2", "orjson==3.13.0")
# Pathway does not import with the newest OpenTelemetry.
PATHWAY = ("pathway==0.33.0", "opentelemetry-sdk==1.41.1")

Schema = Literal["streamer", "plain", "full", "none"]
TABLES = {
    "streamer": {key: f"streamer.{key}_probabilities" for key in ("user", "item")},
    "plain": {key: f"{key}_counts" for key in ("user", "item")},
    "full": {key: f"{key}_counts" for key in ("user", "item")},
    "none": {},
}
# Rivals get the collation and the page room that make Streamer's tables fast.
_PLAIN_TABLE = """
CREATE TABLE {key}_counts (
    {key}_id text COLLATE "C" PRIMARY KEY, events bigint NOT NULL, positives bigint NOT NULL
) WITH (fillfactor = 50)
"""
# History has no index, and the windows have only the one that their upserts need.
_FULL_TABLES = """
CREATE TABLE history (time_ms bigint, user_id text, item_id text, clicked boolean);
CREATE TABLE item_windows (
    start_ms bigint, item_id text COLLATE "C", events bigint NOT NULL, positives bigint NOT NULL,
    PRIMARY KEY (start_ms, item_id)
)
"""
# Variables that would change a system's settings, turn its telemetry on or slow its start.
_NOT_INHERITED = ("STREAMER_", "PATHWAY_", "QUIX", "OTEL_", "PYTHONDONTWRITEBYTECODE")


@dataclass
class Job:
    kafka_servers: str
    topic: str
    products_topic: str
    group: str
    database_url: str
    # The same address, in libpq's parts.
    database: dict[str, str]
    # The working folder, which goes when the run ends.
    folder: str
    # How many events the topic holds. The program exits once they are stored.
    events: int = 0
    # If set, the program instead runs until killed, and a rival writes this often.
    interval_ms: int = 0
    # A rival's processes, threads or parallelism.
    workers: int = 1
    # For PostgreSQL alone: the file of statements to repeat.
    recording: str = ""


@dataclass(frozen=True)
class System:
    label: str
    command: Callable[[Job], list[str]]
    schema: Schema = "plain"
    install: Callable[[], object] = lambda: None
    # A slow system gets only the start of a workload.
    most_events: int | None = None


def _consume(client: str) -> Callable[[Job], list[str]]:
    command = [STREAMER, "consume", "--kafka-client", client]
    return lambda job: command if job.interval_ms else [*command, "--drain"]


def _script(name: str) -> Callable[[Job], list[str]]:
    return lambda job: [sys.executable, str(PROGRAMS / name)]


def _quix_python() -> str:
    return python_with("quix", *QUIX)


def _quix(way: str) -> Callable[[Job], list[str]]:
    script = str(PROGRAMS / "quix_counts.py")
    return lambda job: [_quix_python(), script, way]


def _pathway_python() -> str:
    return python_with("pathway", *PATHWAY)


def _pathway(job: Job) -> list[str]:
    script = str(PROGRAMS / "pathway_counts.py")
    return ["env", f"PATHWAY_THREADS={job.workers}", _pathway_python(), script]


def _flink(statements: str, job: Job) -> list[str]:
    address = {"port": "5432", "password": ""} | job.database
    sink = {
        "connector": "jdbc",
        "url": "jdbc:postgresql://{host}:{port}/{dbname}?reWriteBatchedInserts=true".format_map(
            address
        ),
        "username": address["user"],
        "password": address["password"].replace("'", "''"),
        "sink.buffer-flush.max-rows": 50_000,
        "sink.buffer-flush.interval": f"{job.interval_ms or 5000} ms",
    }
    parts = [(PROGRAMS / "flink" / name).read_text() for name in ("common.sql", statements)]
    script = Path(job.folder, statements)
    script.write_text(
        Template("\n".join(parts)).substitute(
            asdict(job),
            sink=", ".join(f"'{name}' = '{value}'" for name, value in sink.items()),
            folder_uri=Path(job.folder).as_uri(),
            mini_batch="false" if job.interval_ms else "true",
            buffer_timeout_ms=job.interval_ms or 100,
            bounded="unbounded" if job.interval_ms else "latest-offset",
        )
    )
    return [
        *("java", "-Xms3g", "-Xmx3g", "-XX:+UseParallelGC"),
        *(f"-Djava.io.tmpdir={job.folder}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"),
        *("-cp", flink_class_path(), "RunSql", str(script)),
    ]


SYSTEMS = {
    "streamer": System("Streamer", _consume("kafka-python"), "streamer"),
    "streamer-confluent": System("Streamer, confluent", _consume("confluent"), "streamer"),
    "flink": System("Flink SQL", partial(_flink, "counts.sql"), install=flink_class_path),
    "flink-full": System(
        "Flink SQL, with windows and history", partial(_flink, "full.sql"), "full", flink_class_path
    ),
    "pathway": System("Pathway", _pathway, install=_pathway_python),
    "quix": System("Quix Streams, our sink", _quix("sink"), install=_quix_python),
    "quix-state": System(
        "Quix Streams, its state and sink",
        _quix("state"),
        install=_quix_python,
        most_events=150_000,
    ),
    "read-kafka-python": System(
        "Reading alone, kafka-python", _script("read_kafka_python.py"), "none"
    ),
    "read-confluent": System("Reading alone, confluent", _script("read_confluent.py"), "none"),
    "postgres": System("PostgreSQL alone", _script("replay.py"), "streamer"),
    "each-event": System("One commit an event", _script("each_event.py"), most_events=6_000),
}


@contextmanager
def new_job(servers: Servers, schema: Schema, topic: str, **fields: object) -> Iterator[Job]:
    """A job with an empty database, a new consumer group and an empty folder."""
    with new_database(servers.database_url) as url, tempfile.TemporaryDirectory() as folder:
        if schema == "streamer":
            with Database(url) as database:
                migrate(database, Settings())
        else:
            for key in TABLES[schema]:
                query(url, _PLAIN_TABLE.format(key=key))
        if schema == "full":
            query(url, _FULL_TABLES)
        yield Job(
            servers.kafka_servers,
            topic,
            servers.products_topic,
            servers.new_name(),
            url,
            parse_dsn(url),
            folder,
            **fields,
        )


def launch(command: list[str], job: Job) -> Program:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_NOT_INHERITED)
    }
    variables = {
        "BENCHMARK_JOB": json.dumps(asdict(job)),
        "STREAMER_DATABASE_URL": job.database_url,
        "STREAMER_KAFKA_SERVERS": job.kafka_servers,
        "STREAMER_INTERACTIONS_TOPIC": job.topic,
        "STREAMER_PRODUCTS_TOPIC": job.products_topic,
        "STREAMER_GROUP": job.group,
    }
    return Program(command, inherited | variables, Path(job.folder))
