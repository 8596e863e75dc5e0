"""The worker's cycle for the click models: evaluate, choose, refit on the whole span, publish."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, cast

import numpy as np

from streamer.clicks import full_fit
from streamer.clicks.decayed_counts import correct, recount
from streamer.clicks.evaluation.protocols import Comparison, compare, suitable_protocol
from streamer.clicks.evaluation.selection import select_and_refit
from streamer.clicks.examples import Examples, LedgerPart, read_examples
from streamer.clicks.fits import CycleResult, Fit, drop_superseded, new_fit_id, publish
from streamer.clicks.full_fit import FullFit
from streamer.clicks.models import shortlists
from streamer.clicks.models.contexts import Effects
from streamer.clicks.models.live_fit import LiveFit, for_new_user
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import select_models, worker_models
from streamer.clicks.models.spread import Spread, SpreadModel, Vectors
from streamer.clicks.runs import fail_run, start_run, tidy_runs
from streamer.clicks.serving import Serving, check_serving
from streamer.clicks.shards.clusters import on_cluster
from streamer.clicks.shards.span import open_span
from streamer.clicks.shards.steps import Cluster
from streamer.clicks.stored_weights import write_weights
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.errors import StreamerError, public_message

log = logging.getLogger(__name__)

_ITEMS_AT_ONCE = 100_000


def run_cycle(database: Database, settings: Settings) -> None:
    """The caller holds the worker's lease."""
    with database.transaction() as connection:
        tidy_runs(connection, settings.evaluation_retention_days)
        full_fit.SQL.drop_if_taken_back(connection)
        serving = check_serving(connection, settings)
    if serving.outdated:
        with _recorded(database) as run_id:
            on_cluster(settings, partial(_fit_and_publish, database, settings, run_id, serving))
    else:
        log.debug("No new interactions, so the click models stay as they are.")
    drop_superseded(database)


@contextmanager
def _recorded(database: Database) -> Iterator[int]:
    with database.transaction() as connection:
        run_id = start_run(connection, "work")
    try:
        yield run_id
    except BaseException as error:
        # If the database is gone too, the next cycle finds the run unfinished.
        with suppress(StreamerError), database.transaction() as connection:
            fail_run(connection, run_id, public_message(error))
        raise


def _fit_and_publish(
    database: Database, settings: Settings, run_id: int, serving: Serving, cluster: Cluster
) -> None:
    began, click_delay = time.monotonic(), timedelta(minutes=settings.click_delay_minutes)
    # Attempts that fail again and again must not leave their weights to pile up.
    drop_superseded(database)
    with open_span(database, settings.training_events) as span:
        full, mark = FullFit.to_go_on_from(span, settings)
        examples = read_examples(cluster, span, click_delay, mark)
        earlier, starts = full.restore(examples) if full else (None, {})
    dataset = examples.dataset
    log.debug("Read %d events in %.1f s.", dataset.events, time.monotonic() - began)

    effects = earlier.effects if earlier else dataset.effects()
    counted = recount(examples, effects)
    protocol, note = (full.protocol, full.note) if full else suitable_protocol(dataset)
    specs = select_models(worker_models())
    comparison = compare(dataset, protocol, specs, as_served=True, note=note, earlier=earlier)
    log.debug("Evaluated after %.1f s.", time.monotonic() - began)

    spread = dataset.train_before()
    item_counts = spread.item_counts + dataset.older_items
    strengths = Strengths(*full.strengths) if full else dataset.strengths(spread)
    choice, holds, fitted, is_sound = select_and_refit(
        comparison, spread, strengths, serving.model, serving.pinned, serving.holds
    )
    if examples.changes and item_counts.events.sum() <= item_counts.positives.sum():
        reason = "The events have no negatives, so there is no click chance to estimate."
        choice = choice._replace(reason=reason)
    log.debug("Refitted after %.1f s.", time.monotonic() - began)

    by_rate = partial(shortlists.by_item_rate, item_counts, strengths.item)
    unseen = np.flatnonzero(dataset.shards.add(LedgerPart.fitted_by_item) == 0)
    fits, kept = {}, {}
    for name, fit in fitted.items():
        fit_id, model = new_fit_id(database), comparison.servable[name].model
        if isinstance(fit, LiveFit):
            some = np.array_split(counted.right, 1 + spread.items // _ITEMS_AT_ONCE)
            readings = (for_new_user(decayed, item_counts) for decayed in some)
            scores = np.concatenate([fit.log_odds(each, strengths) for each in readings])
            lists, own = shortlists.by_score(scores), {"live": fit.numbers()}
        elif full:
            write_weights(examples, spread, fit_id, fit, full.cohorts(name), starts[name])
            lists, own = by_rate(unseen), {}
        else:
            lists, own = _write_whole(examples, spread, fit_id, cast(SpreadModel, model), fit)
            lists += by_rate(unseen)
        fits[name] = Fit(fit_id, fit, lists)
        if model and own:
            kept[name] = own | {"fit_id": fit_id, "parameters": model.parameters}
    log.debug("Wrote the weights after %.1f s.", time.monotonic() - began)

    if not is_sound:
        full = None
    elif not full and len(kept) == len(fits):
        full = _full_fit(examples, comparison, strengths, effects, kept)
    correct(database, examples, counted)
    baseline = by_rate(np.arange(spread.items))
    result = CycleResult(
        run_id,
        serving,
        settings,
        comparison,
        choice,
        holds,
        strengths,
        effects,
        baseline,
        fits,
        full,
    )
    choice = publish(database, examples, result)
    if not dataset.goes_on:
        # Left to autovacuum or to readers, this would write its WAL during later cycles.
        database.vacuum("streamer_data.user_weights, streamer_data.item_weights")
    if not examples.changes:
        log.info("No interactions have been counted, so there is no click model to fit yet.")
        return
    log.info(
        "Fitted the click models to %s events in %.1f s%s. %s serves. %s",
        f"{dataset.events:,}",
        time.monotonic() - began,
        ", going on from an earlier fit" if dataset.goes_on else "",
        choice.model,
        choice.reason,
    )


def _write_whole(
    examples: Examples, spread: Spread, fit_id: int, model: SpreadModel, vectors: Vectors
) -> tuple[list[shortlists.Shortlist], dict[str, Any]]:
    """Return its cohorts' shortlists, and what a patch will need if the model can have one."""
    (cohorts, lists), saved = shortlists.by_cohort(spread, vectors), model.saved()
    if cohorts and not lists:
        log.warning("Tastes are too varied for shortlists, so `recommend` will score every item.")
    write_weights(
        examples, spread, fit_id, vectors, cohorts, saved.item_evidence if saved else None
    )
    if not saved:
        return lists, {}
    found = cohorts and [cohorts.stretch.tolist(), cohorts.centres.tolist()]
    return lists, {"width": vectors.item.shape[1], "settings": saved.settings, "cohorts": found}


def _full_fit(
    examples: Examples,
    comparison: Comparison,
    strengths: Strengths,
    effects: Effects,
    models: dict[str, dict[str, Any]],
) -> FullFit:
    dataset, span = examples.dataset, examples.span
    return FullFit(
        protocol=comparison.protocol,
        note=comparison.note,
        read_at=span.read_at.timestamp(),
        rows=min(span.events, span.ledger_rows),
        ledger_rows=span.ledger_rows,
        unsettled=dataset.events - dataset.settled,
        unsettled_us=dataset.unsettled_us,
        strengths=strengths,
        effects=[(*value, effect) for value, effect in effects.items()],
        models=models,
    )
