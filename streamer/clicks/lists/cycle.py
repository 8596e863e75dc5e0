"""The worker's cycle for the list models: go on from the last fit, or evaluate and fit anew."""

import json
import logging
import time
from functools import partial
from typing import NamedTuple

import polars as pl

from streamer.clicks.lists.common import write_common
from streamer.clicks.lists.model.blocks import Block
from streamer.clicks.lists.model.evaluation import ListVerdict, Measures, judge
from streamer.clicks.lists.model.fit import fit
from streamer.clicks.lists.model.registry import CLICKS, PERSONAL, RECENT
from streamer.clicks.lists.model.splits import held_out
from streamer.clicks.lists.model.training import Models, tune, tune_for_one_item
from streamer.clicks.lists.runs import carry_run, compare, new_run, store_run
from streamer.clicks.lists.snapshot import Snapshot, read_snapshot
from streamer.clicks.lists.start import (
    MOST_AGE,
    Choices,
    ListStart,
    advance_start,
    has_drifted,
    read_start,
    save_start,
)
from streamer.clicks.lists.stored import Writer, write_items, write_users
from streamer.clicks.shards.clusters import on_cluster
from streamer.clicks.shards.steps import Cluster
from streamer.config.settings import Settings
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

log = logging.getLogger(__name__)

SQL = Statements(__file__)

_TESTED_USERS = 10_000
_TABLES = ("item_lists", "user_lists", "common_lists", "list_start")


class _Serving(NamedTuple):
    pinned: str | None
    held_back: dict[str, str]
    user_lists_model: str | None
    is_outdated: bool


def run_cycle(database: Database, settings: Settings) -> None:
    """The caller holds the worker's lease."""
    with database.transaction() as connection:
        SQL.expire_runs(connection, days=settings.evaluation_retention_days)
        serving = _Serving(*SQL.check(connection, most_age=MOST_AGE).one())
    if not serving.is_outdated:
        log.debug("No new interactions or products, so the lists stay as they are.")
        return
    began = time.monotonic()
    report = on_cluster(settings, partial(_job, database, settings.training_events, serving))
    log.info("Fitted the lists in %.1f s, %s", time.monotonic() - began, report)


def _job(database: Database, most_events: int, serving: _Serving, cluster: Cluster) -> str:
    _drop_unserved(database)
    with database.transaction() as connection:
        start, run_id = read_start(connection), new_run(connection)
    snapshot = read_snapshot(cluster, database, most_events)
    cycle = _Cycle(database, snapshot, serving, run_id)
    obstacle = cycle.try_going_on(start) if start else "there was no earlier fit"
    if obstacle:
        cycle.start_from_nothing()
    how = f"from nothing, as {obstacle}" if obstacle else "going on from the last fit"
    return f"to {snapshot.likes:,} likes, {how}. {cycle.written} {cycle.reason}"


class _Cycle:
    def __init__(self, database: Database, snapshot: Snapshot, serving: _Serving, run_id: int):
        self._database, self._snapshot, self._serving = database, snapshot, serving
        self._run_id, self._waiting_share = run_id, 0.0
        self.written = self.reason = ""

    def try_going_on(self, start: ListStart) -> str | None:
        """Return why that was not possible, if it was not."""
        snapshot = self._snapshot
        if obstacle := start.obstacle(snapshot):
            return obstacle
        choices = start.choices
        user_model = self._model_for_users(choices.verdict)
        if user_model != self._serving.user_lists_model:
            return "another model is to serve"
        tuning = choices.tuning
        models = Models(fit(snapshot.blocks, tuning.half_life, start.basis_for(snapshot)), tuning)
        if start.has_restocked(snapshot, models.popularity[RECENT]):
            return "popular products are back on offer"
        with self._database.transaction() as connection:
            if user_model and has_drifted(connection, snapshot, models.popularity[RECENT]):
                return "other items have become popular"
        new_share = start.new_share_of(snapshot)
        items = self._write(models, choices, max(new_share - start.new_share, 0))
        del models
        write_common(self._database, self._run_id, items, goes_on=True)
        with self._database.transaction() as connection:
            advance_start(connection, new_share, self._waiting_share)
            self._publish(connection, choices.verdict, goes_on=True)
            SQL.drop_replaced(connection, fit_id=self._run_id)
            carry_run(connection, self._run_id)
        return None

    def start_from_nothing(self) -> None:
        measures, choices = self._choose()
        fitted = fit(self._snapshot.blocks, choices.tuning.half_life)
        basis, items = fitted.basis, self._write(Models(fitted, choices.tuning), choices, None)
        del fitted
        write_common(self._database, self._run_id, items, goes_on=False)
        with self._database.transaction() as connection:
            save_start(connection, self._snapshot, choices, basis)
            self._publish(connection, choices.verdict, goes_on=False)
            store_run(connection, self._run_id, "work", "time", measures, choices.verdict.held_back)
        _drop_unserved(self._database)
        for table in _TABLES:
            self._database.vacuum(f"streamer_data.{table}")

    def _choose(self) -> tuple[dict[str, Measures], Choices]:
        blocks = self._snapshot.blocks
        with held_out(blocks):
            trial, measures = compare(blocks, _TESTED_USERS)
            tuning = tune(blocks, trial)
            item_weights = tune_for_one_item(blocks, trial, tuning.half_life)
        return measures, Choices(judge(measures, self._serving.held_back), tuning, item_weights)

    def _write(self, models: Models, choices: Choices, new_share: float | None) -> pl.DataFrame:
        """Write the lists of items and of users. Return the items with their popularity."""
        snapshot, users, waiting, listed = self._snapshot, 0, 0, 0
        # In the ledger's weights, so that SQL can add the positives that come later.
        items = snapshot.items.with_columns(
            *(
                pl.Series(model, scores * snapshot.usual_weight, pl.Float32)
                for model, scores in models.popularity.items()
            ),
            users=models.item_users.astype("i4"),
        )
        writer = Writer(snapshot.span, self._run_id, models.finder, items, new_share)
        due = writer.due_items()
        snapshot.blocks.add(write_items, writer, choices.item_weights, due)
        if model := self._model_for_users(choices.verdict):
            users, waiting, listed = snapshot.blocks.add(write_users, writer, models.weights[model])
        snapshot.blocks.add(Block.empty)
        self._waiting_share = waiting / max(listed, 1)
        self.written = f"Wrote the lists of {len(due):,} items and {users:,} users."
        return items

    def _publish(self, connection: Connection, verdict: ListVerdict, *, goes_on: bool) -> None:
        self.reason = SQL.publish(
            connection,
            fit_id=self._run_id,
            goes_on=goes_on,
            has_likes=self._snapshot.likes > 0,
            changes=self._snapshot.changes,
            pinned=self._serving.pinned,
            winner=verdict.winner,
            winner_reason=verdict.reason,
            held_back=json.dumps(verdict.held_back),
            user_lists_model=self._model_for_users(verdict),
            **self._snapshot.choosing._asdict(),
        ).scalar_one()

    def _model_for_users(self, verdict: ListVerdict) -> str | None:
        """Users' own lists are made only for a personal model that is going to serve."""
        pinned = self._serving.pinned
        if pinned == CLICKS or not (pinned or self._snapshot.choosing.users_choose):
            return None
        model = pinned if pinned and pinned not in verdict.held_back else verdict.winner
        return model if model in PERSONAL else None


def _drop_unserved(database: Database) -> None:
    """Queries under way keep their snapshot of these rows, so none sees half a model."""
    for statement in SQL.drop_user_lists, SQL.drop_other_lists:
        with database.transaction() as connection:
            statement(connection)
