"""Runs: each stored comparison of the list models, by the worker or by `streamer evaluate`."""

from collections.abc import Mapping
from typing import Any, Literal

from streamer.clicks.lists.model.evaluation import Measures, measure
from streamer.clicks.lists.model.histories import Histories, ListProtocol
from streamer.clicks.lists.model.training import Models, Trial, hold_out, tune
from streamer.clicks.lists.snapshot import read_snapshot
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_MOST_TESTED_USERS = 200_000
_NO_TEST = "Nobody could be tested: a test needs users who liked at least two items."


def compare(
    rows: Histories, protocol: ListProtocol, most_users: int
) -> tuple[Trial, dict[str, Measures]]:
    """The settings are chosen by a second split, inside the training part."""
    train, trial = hold_out(rows, protocol)
    tuning = tune(hold_out(train)[1])
    return trial, measure(Models(trial.fit, tuning), trial.test, most_users)


def evaluate(database: Database, protocol: ListProtocol) -> list[dict[str, Any]]:
    """Store and return a run's rows of `list_evaluations`. Nothing that serves changes."""
    measures = compare(read_snapshot(database).rows, protocol, _MOST_TESTED_USERS)[1]
    with database.transaction() as connection:
        run_id = new_run(connection)
        store_run(connection, run_id, "evaluate", protocol, measures, {})
        return list(map(dict, SQL.evaluations(connection, run_id=run_id).mappings()))


def new_run(connection: Connection) -> int:
    return int(SQL.new_run(connection).scalar_one())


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
