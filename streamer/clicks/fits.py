"""Publishing fitted click models in one transaction, and dropping those that they replace.

Weights are written before that, under an id that no query reads until it is published.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from streamer.clicks import full_fit, serving
from streamer.clicks.evaluation.choice import Choice, Hold
from streamer.clicks.evaluation.protocols import Comparison
from streamer.clicks.examples import Examples
from streamer.clicks.full_fit import FullFit
from streamer.clicks.models.contexts import Effects
from streamer.clicks.models.history import NO_TIME
from streamer.clicks.models.live_fit import LiveFit
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import find_model
from streamer.clicks.models.shortlists import Shortlist
from streamer.clicks.models.spread import Vectors
from streamer.clicks.runs import finish_run
from streamer.config.settings import Settings
from streamer.database.bulk import array, arrays
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

# forget_user waits for each batch, and ingest waits behind forget_user.
_USERS_DROPPED_AT_ONCE = 20_000


@dataclass(frozen=True)
class Fit:
    # What its weights were written under.
    id: int
    model: Vectors | LiveFit
    shortlists: list[Shortlist]


@dataclass(frozen=True)
class CycleResult:
    """All that one cycle publishes."""

    run_id: int
    # What served, and the settings, when the cycle began.
    before: serving.Serving
    settings: Settings
    comparison: Comparison
    choice: Choice
    holds: Mapping[str, Hold]
    strengths: Strengths
    effects: Effects
    baseline_shortlists: list[Shortlist]
    fits: Mapping[str, Fit]
    # What the next cycle may go on from.
    full: FullFit | None


def new_fit_id(database: Database) -> int:
    with database.transaction() as connection:
        return int(SQL.add(connection).scalar_one())


def publish(database: Database, examples: Examples, result: CycleResult) -> Choice:
    """Return what now serves: a pin that was set during the cycle overrules its choice."""
    dataset, settings = examples.dataset, result.settings
    with database.transaction() as connection:
        if not (dataset.goes_on and result.full):
            full_fit.SQL.drop(connection)
        if dataset.goes_on:
            for name, fit in result.fits.items():
                patch = None if isinstance(fit.model, LiveFit) else fit.id
                fit_id = SQL.patch(connection, model=name, patch_id=patch).scalar_one()
                _set_shortlists(connection, fit_id, fit.shortlists, examples.item_ids)
        else:
            _replace_fits(connection, examples, result)
        _set_shortlists(connection, 0, result.baseline_shortlists, examples.item_ids)

        pinned = serving.SQL.lock(connection).scalar_one()
        serving.store_holds(connection, result.holds, result.before.model)
        choice = serving.pinned_choice(connection, pinned) or result.choice
        serving.SQL.switch(connection, **choice._asdict())
        serving.SQL.record_cycle(
            connection,
            user_strength=result.strengths.user,
            item_strength=result.strengths.item,
            run_id=result.run_id,
            changes=examples.changes if pinned == result.before.pinned else None,
            click_delay=timedelta(minutes=settings.click_delay_minutes),
            training_events=settings.training_events,
            last_unsettled_us=us if (us := dataset.unsettled_us[1]) > NO_TIME else None,
        )
        finish_run(connection, result.run_id, result.comparison)
    return choice


def drop_superseded(database: Database) -> None:
    """Queries under way keep their snapshot of these rows, so none sees half a model."""
    with database.transaction() as connection:
        SQL.prefer_indexes(connection)
        fit_ids = SQL.superseded(connection).scalars().all()
    for fit_id in fit_ids:
        after: str | None = ""
        while after is not None:
            with database.transaction() as connection:
                SQL.lock_users(connection)
                SQL.prefer_indexes(connection)
                start = {"fit_id": fit_id, "after": after}
                batch = SQL.drop_some_users(connection, **start, count=_USERS_DROPPED_AT_ONCE)
                if (after := batch.scalar_one()) is None:
                    SQL.drop_last_users(connection, **start)
        with database.transaction() as connection:
            SQL.drop(connection, fit_id=fit_id)


def _replace_fits(connection: Connection, examples: Examples, result: CycleResult) -> None:
    # A model keeps its earlier fit when it has failed to make a new one.
    failed = [name for name, hold in result.holds.items() if hold.cause == "error"]
    SQL.supersede(connection, kept=[name for name in failed if name not in result.fits])
    for name, fit in result.fits.items():
        if isinstance(model := fit.model, LiveFit):
            adviser = (
                result.fits.get(find_model(name).consults or "") if model.uses_opinion else None
            )
            # The places of the type streamer_data.live_fit count from 1.
            fields = model.numbers()
            for place in ("slow", "fast", "used", "firsts", "seconds"):
                fields[place] = np.add(fields[place], 1).astype(int).tolist()
            consulted = adviser and adviser.id
            SQL.name_live(connection, id=fit.id, model=name, weights_fit_id=consulted, **fields)
        else:
            SQL.name(connection, id=fit.id, model=name, logistic=model.logistic)
        _set_shortlists(connection, fit.id, fit.shortlists, examples.item_ids)
    effects = [(*value, effect) for value, effect in result.effects.items()]
    frame = pl.DataFrame(effects, ["field", "value", "log_odds"], orient="row")
    SQL.replace_effects(connection, **arrays(frame))
    if result.full:
        tested = result.comparison.last_split.tested
        result.full.store(connection, examples.span, result.settings, tested)


def _set_shortlists(
    connection: Connection, fit_id: int, shortlists: list[Shortlist], item_ids: pl.Series
) -> None:
    """Cohort 0's is replaced. A patch leaves the others as they are."""
    SQL.drop_first_shortlist(connection, fit_id=fit_id)
    for each in shortlists:
        listed = array(item_ids.gather(each.items))
        SQL.add_shortlist(
            connection, fit_id=fit_id, cohort=each.cohort, depth=each.depth, item_ids=listed
        )
