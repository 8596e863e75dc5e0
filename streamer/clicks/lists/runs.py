"""Runs: each stored comparison of the list models, by the worker or by `streamer evaluate`."""

from collections.abc import Mapping
from typing import Any, Literal

from streamer.clicks.lists.model.blocks import Blocks
from streamer.clicks.lists.model.evaluation import Measures, measure
from streamer.clicks.lists.model.fit import ListFit, fit
from streamer.clicks.lists.model.splits import ListProtocol, held_out
from streamer.clicks.lists.model.training import Models, tune
from streamer.clicks.lists.snapshot import read_snapshot
from streamer.clicks.shards.clusters import on_cluster
from streamer.clicks.shards.steps import Cluster
from streamer.config.settings import Settings
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_MOST_TESTED_USERS = 200_000
_NO_TEST = "Nobody could be tested: a test needs users who liked at least two items."


def compare(blocks: Blocks, most_users: int) -> tuple[ListFit, dict[str, Measures]]:
    """Fit the training part from nothing, and test. A second split inside it picks the settings."""
    with held_out(blocks):
        tuning = tune(blocks, fit(blocks))
    trial = fit(blocks)
    return trial, measure(blocks, Models(trial, tuning), most_users)


def evaluate(
    database: Database, settings: Settings, protocol: ListProtocol
) -> list[dict[str, Any]]:
    """Store and return a run's rows of `list_evaluations`. Nothing that serves changes."""

    def job(cluster: Cluster) -> dict[str, Measures]:
        blocks = read_snapshot(cluster, database, settings.training_events).blocks
        with held_out(blocks, protocol):
            return compare(blocks, _MOST_TESTED_USERS)[1]

    measures = on_cluster(settings, job)
    with database.transaction() as connection:
        run_id = new_run(connection)
        store_run(connection, run_id, "evaluate", protocol, measures, {})
        return list(map(dict, SQL.evaluations(connection, run_id=run_id).mappings()))


def new_run(connection: Connection) -> int:
    return int(SQL.new_run(connection).scalar_one())


def carry_run(connection: Connection, run_id: int) -> None:
    """A fit that goes on repeats the figures of the last one from nothing, with their time."""
    SQL.carry_run(connection, run_id=run_id)


def store_run(
    connection: Connection,
    run_id: int,
    command: Literal["work", "evaluate"],
    protocol: ListProtocol,
    measures: Mapping[str, Measures],
    held_back: Mapping[str, str],
) -> None:
    run = {"run_id": run_id, "command": command, "protocol": protocol}
    for model, (recall, ndcg, coverage) in measures.items():
        row: dict[str, object] = {"recall": None, "ndcg": None, "coverage": None, "note": _NO_TEST}
        if len(ndcg):
            row = {"recall": float(recall.mean()), "ndcg": float(ndcg.mean())}
            row |= {"coverage": float(coverage), "note": held_back.get(model)}
        SQL.add_evaluation(connection, **run, **row, model=model, test_users=len(ndcg))
