"""Publishing fitted click models in one transaction, and dropping those that they replace."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from streamer.arrays import Codes, Matrix
from streamer.clicks import serving
from streamer.clicks.evaluation.choice import Choice, Hold
from streamer.clicks.evaluation.protocols import Comparison
from streamer.clicks.examples import Examples
from streamer.clicks.models.contexts import Effects
from streamer.clicks.models.events import Counts
from streamer.clicks.models.live_fit import LiveFit, bases
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import find_model
from streamer.clicks.models.shortlists import Shortlist
from streamer.clicks.models.weights import Weights
from streamer.clicks.runs import finish_run
from streamer.database.bulk import array, arrays, copy_in
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_WEIGHTS_AT_ONCE = 1_000_000
# forget_user waits for each batch, and ingest waits behind forget_user.
_USERS_DROPPED_AT_ONCE = 20_000


@dataclass(frozen=True)
class Fit:
    model: Weights | LiveFit
    shortlists: list[Shortlist]
    # Each user's, where the model has weights.
    cohorts: Codes | None = None


@dataclass(frozen=True)
class CycleResult:
    """All that one cycle publishes."""

    run_id: int
    # What served, and the setting, when the cycle began.
    before: serving.Serving
    click_delay: timedelta
    comparison: Comparison
    choice: Choice
    holds: Mapping[str, Hold]
    strengths: Strengths
    effects: Effects
    baseline_shortlists: list[Shortlist]
    fits: Mapping[str, Fit]


def publish(database: Database, examples: Examples, result: CycleResult) -> Choice:
    """Return what now serves: a pin that was set during the cycle overrules its choice."""
    # A model keeps its earlier fit when it has failed to make a new one.
    kept = [
        name
        for name, hold in result.holds.items()
        if hold.cause == "error" and name not in result.fits
    ]
    # The first search that finds a forgotten user hashes every id, which can take longer than a
    # writing transaction may stay idle.
    with database.transaction(snapshot=True) as connection:
        forgotten = examples.forgotten.take(connection)
    with database.transaction() as connection:
        SQL.supersede(connection, kept=kept)
        fit_ids: dict[str, int] = {}
        for name, fit in result.fits.items():
            fit_ids[name] = _add_fit(connection, examples, name, fit, fit_ids)
        effects = [(*value, effect) for value, effect in result.effects.of_values.items()]
        effects_frame = pl.DataFrame(effects, ["field", "value", "log_odds"], orient="row")
        SQL.replace_effects(connection, **arrays(effects_frame))
        SQL.drop_baseline_shortlist(connection)
        _add_shortlists(connection, 0, result.baseline_shortlists, examples.item_ids)
        # Searching once more before the lock leaves little to do while `forget_user` waits.
        forgotten = pl.concat([forgotten, examples.forgotten.take(connection)])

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
            click_delay=result.click_delay,
            last_unsettled_us=examples.timeline.last_unsettled_us,
        )
        finish_run(connection, result.run_id, result.comparison)

        SQL.lock_users(connection)
        forgotten = pl.concat([forgotten, examples.forgotten.take(connection)])
        SQL.forget(connection, fit_ids=list(fit_ids.values()), user_ids=array(forgotten))
    return choice


def drop_superseded(database: Database) -> None:
    """Queries under way keep their snapshot of these rows, so none sees half a model."""
    with database.transaction() as connection:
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


def _add_fit(
    connection: Connection, examples: Examples, name: str, fit: Fit, earlier_ids: Mapping[str, int]
) -> int:
    model, events = fit.model, examples.timeline.events
    if isinstance(model, LiveFit):
        consulted = earlier_ids.get(find_model(name).consults or "") if model.uses_opinion else None
        added = SQL.add_live(connection, model=name, weights_fit_id=consulted, **_fields(model))
        fit_id: int = added.scalar_one()
    else:
        fit_id = SQL.add(connection, model=name, logistic=model.logistic).scalar_one()
        user_base, item_base = (base.astype(np.float32) for base in bases(events))
        # The tables of fits call a cohort a segment.
        users = pl.DataFrame(
            {"user_id": examples.user_ids, "segment": fit.cohorts, "base": user_base}
        )
        items = pl.DataFrame({"item_id": examples.item_ids, "base": item_base})
        _add_weights(connection, "user_weights", fit_id, users, model.user, events.user_counts)
        _add_weights(connection, "item_weights", fit_id, items, model.item, events.item_counts)
    _add_shortlists(connection, fit_id, fit.shortlists, examples.item_ids)
    return fit_id


def _fields(fit: LiveFit) -> dict[str, object]:
    """For the type streamer_data.live_fit, whose places count from 1."""
    numbers = asdict(fit.combination) | {"slow": fit.slow, "fast": fit.fast}
    for name in ("slow", "fast", "used", "firsts", "seconds"):
        numbers[name] += 1
    return {name: np.asarray(each).tolist() for name, each in numbers.items()} | {
        "strength": fit.strength
    }


def _add_weights(
    connection: Connection,
    table: str,
    fit_id: int,
    keys: pl.DataFrame,
    weights: Matrix,
    counts: Counts,
) -> None:
    seen = np.flatnonzero(counts.events)
    for rows in np.array_split(seen, 1 + weights.size // _WEIGHTS_AT_ONCE):
        # Polars writes the shortest text that reads back as the same float32.
        text = pl.DataFrame(weights[rows], orient="row").select(
            pl.format("{}{}{}", pl.lit("{"), pl.concat_str(pl.all(), separator=","), pl.lit("}"))
        )
        frame = keys[rows].with_columns(fit_id=fit_id, weights=text.to_series())
        copy_in(connection, f"streamer_data.{table}", frame)


def _add_shortlists(
    connection: Connection, fit_id: int, shortlists: list[Shortlist], item_ids: pl.Series
) -> None:
    for each in shortlists:
        listed = array(item_ids.gather(each.items))
        SQL.add_shortlist(
            connection, fit_id=fit_id, cohort=each.cohort, depth=each.depth, item_ids=listed
        )
