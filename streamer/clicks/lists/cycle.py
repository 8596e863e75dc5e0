"""The worker's cycle for the list models: evaluate, choose, refit on all likes, publish."""

import json
import logging
import time

import polars as pl

from streamer.clicks.lists.model.evaluation import Verdict, judge
from streamer.clicks.lists.model.fit import fit
from streamer.clicks.lists.model.registry import CLICKS, PERSONAL
from streamer.clicks.lists.model.training import Models, tune, tune_for_one_item
from streamer.clicks.lists.runs import compare, new_run, store_run
from streamer.clicks.lists.snapshot import Snapshot, read_snapshot
from streamer.clicks.lists.stored import StoredLists
from streamer.config.settings import Settings
from streamer.database.bulk import array, copy_in
from streamer.database.connections import Database
from streamer.database.statements import Statements

log = logging.getLogger(__name__)

SQL = Statements(__file__)

_TESTED_USERS = 10_000
_TABLES = ("item_lists", "user_lists", "common_lists")


def run_cycle(database: Database, settings: Settings) -> None:
    """The caller holds the worker's lease."""
    with database.transaction() as connection:
        SQL.expire_runs(connection, days=settings.evaluation_retention_days)
        pinned, held_back, outdated = SQL.check(connection).one()
    if not outdated:
        log.debug("No new interactions or products, so the lists stay as they are.")
        return
    _drop_unserved(database)
    began, snapshot = time.monotonic(), read_snapshot(database)
    trial, measures = compare(snapshot.rows, "time", _TESTED_USERS)
    verdict = judge(measures, held_back)
    models = Models(fit(snapshot.rows), tune(trial))
    with database.transaction() as connection:
        run_id = new_run(connection)

    # No query reads the new rows before the last transaction names their fit.
    def write(table: str, rows: pl.DataFrame) -> None:
        with database.transaction() as connection:
            copy_in(connection, f"streamer_data.{table}", rows.with_columns(fit_id=run_id))
            if table == "user_lists":
                users = {"user_ids": array(rows["user_id"]), "read_at": snapshot.read_at}
                SQL.drop_forgotten(connection, fit_id=run_id, **users)

    stored = StoredLists(snapshot, models)
    user_model = _model_for_users(snapshot, verdict, pinned)
    parts = (
        stored.of_items(tune_for_one_item(trial, models.tuning.half_life)),
        stored.of_users(user_model) if user_model else (),
        stored.common(),
    )
    for table, frames in zip(_TABLES, parts, strict=True):
        for rows in frames:
            write(table, rows)
    with database.transaction() as connection:
        reason = SQL.publish(
            connection,
            fit_id=run_id,
            has_likes=bool(len(snapshot.rows)),
            changes=snapshot.changes,
            pinned=pinned,
            winner=verdict.winner,
            winner_reason=verdict.reason,
            held_back=json.dumps(verdict.held_back),
            user_lists_model=user_model,
            **snapshot.choosing._asdict(),
        ).scalar_one()
        store_run(connection, run_id, "work", "time", measures, verdict.held_back)
    _drop_unserved(database)
    for table in _TABLES:
        database.vacuum(f"streamer_data.{table}")
    seconds = time.monotonic() - began
    log.info(
        "Fitted the lists to %s likes in %.1f s. %s", f"{len(snapshot.rows):,}", seconds, reason
    )


def _model_for_users(snapshot: Snapshot, verdict: Verdict, pinned: str | None) -> str | None:
    """Users' own lists are made only for a personal model that is going to serve."""
    if pinned == CLICKS or not (pinned or snapshot.choosing.users_choose):
        return None
    model = pinned if pinned and pinned not in verdict.held_back else verdict.winner
    return model if model in PERSONAL else None


def _drop_unserved(database: Database) -> None:
    """Queries under way keep their snapshot of these rows, so none sees half a model."""
    for statement in SQL.drop_user_lists, SQL.drop_other_lists:
        with database.transaction() as connection:
            statement(connection)
