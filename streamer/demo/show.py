"""The demo, from starting the servers to deleting their data."""

import json
import logging
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from streamer.config.settings import PREFIX, Settings
from streamer.database.connections import Database
from streamer.database.query import run_query
from streamer.demo.screen import Screen
from streamer.demo.tour import TOUR
from streamer.demo.traffic import TOPICS, Traffic
from streamer.errors import UnavailableError
from streamer.local.java import java, kafka_jars
from streamer.local.service import (
    Services,
    dashboard_port,
    describe,
    migrate_stack,
    start_dashboard,
)
from streamer.local.stack import local_stack
from streamer.worker.loop import work_once

_EVENTS = 300_000
_NEXT_STEPS = {
    "demo --stay": "the same, with the dashboard and live events",
    "load interactions FILE": "count a file of your own",
    "up": "run the whole service, keeping its data",
}
_CHILD_SETTINGS = {
    "STREAMER_LOG_LEVEL": "warning",
    "STREAMER_WORK_INTERVAL_SECONDS": "60",
    "STREAMER_TOPICS": json.dumps([topic.model_dump(exclude_defaults=True) for topic in TOPICS]),
}


def show(stay: bool, port: int | None) -> None:
    logging.getLogger("streamer").setLevel(logging.WARNING)
    screen = Screen()
    screen.line("Streamer: Kafka events in, exact counts and scores out, read with SQL.", "bold")
    screen.line("The data is synthetic, and the servers are thrown away afterwards.\n", "dim")
    kafka = _has_kafka(screen)
    with ExitStack() as running:
        home = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="streamer-demo-")))
        port = running.enter_context(dashboard_port(home, port))
        settings = Settings(home=home, topics=TOPICS)
        servers = "PostgreSQL and Apache Kafka" if kafka else "PostgreSQL"
        with screen.step(f"Starting {servers}", f"Started {servers}"):
            stack = running.enter_context(
                local_stack(home, kafka=kafka, topics=settings.all_topics())
            )
            settings = stack.applied_to(settings)
            migrate_stack(settings)
        database = running.enter_context(Database.from_settings(settings))
        # With no variable or streamer.toml of the user's, the children get only our settings.
        variables = {name: text for name, text in os.environ.items() if not name.startswith(PREFIX)}
        children = running.enter_context(Services(stack, variables | _CHILD_SETTINGS, cwd=home))
        if kafka:
            children.start("consume")
        traffic = Traffic(home, _EVENTS)
        _count(screen, traffic, settings, database, children)
        with screen.step("Fitting and evaluating the models", "Fitted and evaluated the models"):
            work_once(database, settings)
        for question in TOUR:
            screen.answer(question, *run_query(database, question.sql))
        if stay:
            children.start("work")
            _invite(screen, settings, start_dashboard(children, port))
            while True:
                traffic.trickle(settings, database)
                children.keep_running(until=traffic.is_due)
    screen.line("\nNext", "bold")
    for arguments, purpose in _NEXT_STEPS.items():
        screen.indented(f"{_program()} {arguments:<24}{purpose}")


def _program() -> str:
    """What to type. After `ops/run`, `streamer` is not on PATH."""
    if shutil.which("streamer"):
        return "streamer"
    program = Path(sys.executable).with_name("streamer")
    return "ops/run" if program == Path.cwd() / ".venv/bin/streamer" else str(program)


def _has_kafka(screen: Screen) -> bool:
    try:
        java()
        kafka_jars(screen.line)
    except UnavailableError as error:
        screen.line(f"No Kafka, so the same pipeline reads files instead. {error}", "yellow")
        return False
    return True


def _count(
    screen: Screen, traffic: Traffic, settings: Settings, database: Database, children: Services
) -> None:
    sizes = events, products, offers = len(traffic.ads), len(traffic.products), len(traffic.offers)
    what = f"{events:,} ad events, {products:,} products and {offers:,} offers"
    route = "through Kafka" if settings.kafka_servers else "from files"
    with screen.step(f"Counting {what}", f"Counted {what} {route}") as show_progress:
        traffic.deliver(settings, database)

        def is_counted() -> bool:
            _, [(read,)] = run_query(
                database, "SELECT coalesce(sum(counted + rejected), 0) FROM consumer_progress"
            )
            share = int(read) / sum(sizes)
            show_progress(f"{share:.0%}")
            return share >= 1

        children.wait_until(is_counted)


def _invite(screen: Screen, settings: Settings, dashboard_url: str) -> None:
    screen.line("\nEvents keep arriving. Ctrl-C stops it all and deletes the data.", "bold")
    screen.line(describe(settings, dashboard_url))
    screen.line("\nAsk your own questions from another terminal:")
    question = "SELECT * FROM recommend('u5')"
    screen.indented(f'{_program()} sql --home {settings.home} "{question}"', "cyan")
