"""The whole job once, briefly. ops/lowest runs this on the oldest libraries that are allowed."""

import json
from pathlib import Path

import pytest

from streamer.monitor.dashboard.app import dashboard_app
from streamer.monitor.dashboard.server import serving
from tests.monitor.web import free_port, get
from tests.support.counts import click, totals


@pytest.fixture
def database_url(empty_database_url):
    return empty_database_url


@pytest.mark.system
def test_from_an_empty_database_to_the_dashboard(broker, command, database, settings, sql):
    events = [
        click(f"u{n % 150}", f"i{n % 13}", n % 13 < 4 and n % 7 < 5, time=1_700_000_000 + n)
        for n in range(1500)
    ]
    command("migrate")
    for client, part in (("kafka-python", events[:700]), ("confluent", events[700:])):
        broker.send(broker.interactions, part, broker.producer(compression_type="zstd"))
        assert f"{len(part)} counted" in command("consume", "--drain", kafka_client=client).stdout
    assert totals(sql) == (1500, sum(event["clicked"] for event in events))

    rows = (f"{kind}{n},{kind} {n},{kind}\n" for n in range(150) for kind in ("hat", "mug"))
    Path("products.csv").write_text("id,title,category\n" + "".join(rows))
    command("load", "products", "products.csv")
    command("work", "--once")
    status = json.loads(command("status", "--json").stdout)
    assert {"smoothed", "plsa", "factors"} <= {row["model"] for row in status["evaluations"]}
    assert status["category_evaluation"]["top1"] == 1

    port = free_port()
    with serving(dashboard_app(database, servable=[]), "127.0.0.1", port, settings):
        assert get(port, "/").status == get(port, "/healthz").status == 200
        assert get(port, "/metrics").metrics()["streamer_events"] == 1500
