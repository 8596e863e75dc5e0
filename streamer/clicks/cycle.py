"""The worker's cycle for the click models: evaluate, choose, refit on all events, publish."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import numpy as np

from streamer.clicks.decayed_counts import correct
from streamer.clicks.evaluation.protocols import compare, suitable_protocol
from streamer.clicks.evaluation.selection import select_and_refit
from streamer.clicks.examples import read_examples
from streamer.clicks.fits import CycleResult, Fit, drop_superseded, publish
from streamer.clicks.models import shortlists
from streamer.clicks.models.contexts import fit_effects
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.live_fit import LiveFit, for_new_user
from streamer.clicks.models.rates import Strengths, fit_strengths
from streamer.clicks.models.registry import select_models, worker_models
from streamer.clicks.models.stream import Replay
from streamer.clicks.models.weights import Weights
from streamer.clicks.runs import fail_run, start_run, tidy_runs
from streamer.clicks.serving import Serving, check_serving
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.errors import StreamerError, public_message

log = logging.getLogger(__name__)


def run_cycle(database: Database, settings: Settings) -> None:
    """The caller holds the worker's lease."""
    click_delay = timedelta(minutes=settings.click_delay_minutes)
    with database.transaction() as connection:
        tidy_runs(connection, settings.evaluation_retention_days)
        serving = check_serving(connection, click_delay)
    if serving.outdated:
        with _recorded(database) as run_id:
            _fit_and_publish(database, run_id, serving, click_delay)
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
    database: Database, run_id: int, serving: Serving, click_delay: timedelta
) -> None:
    began = time.monotonic()
    examples = read_examples(database, click_delay)
    timeline = examples.timeline
    events = timeline.events
    log.debug("Read %d events in %.1f s.", len(events), time.monotonic() - began)

    protocol, note = suitable_protocol(timeline)
    comparison = compare(
        timeline, protocol, select_models(worker_models()), as_served=True, note=note
    )
    log.debug("Evaluated after %.1f s.", time.monotonic() - began)

    history = timeline.history
    item_counts = events.item_counts + history.expired_items
    strengths = fit_strengths(events.user_counts + history.expired_users, item_counts)
    choice, holds, fitted = select_and_refit(
        comparison, events, strengths, serving.model, serving.pinned, serving.holds
    )
    if examples.changes and item_counts.events.sum() <= item_counts.positives.sum():
        reason = "The events have no negatives, so there is no click chance to estimate."
        choice = choice._replace(reason=reason)
    effects = fit_effects(events, history.contexts)
    readings, clock_us = Replay(history, np.exp(effects.of_contexts)).read_items()
    fits = {
        name: Fit(fit, shortlists.by_score(fit.log_odds(for_new_user(readings), strengths)))
        if isinstance(fit, LiveFit)
        else _with_shortlists(fit, events, item_counts, strengths)
        for name, fit in fitted.items()
    }
    by_rate = shortlists.by_item_rate(item_counts, strengths.item, np.arange(events.items))
    log.debug("Refitted after %.1f s.", time.monotonic() - began)

    correct(database, examples.stored, examples.user_ids, timeline.withheld, readings, clock_us)
    result = CycleResult(
        run_id, serving, click_delay, comparison, choice, holds, strengths, effects, by_rate, fits
    )
    choice = publish(database, examples, result)
    if not examples.changes:
        log.info("No interactions have been counted, so there is no click model to fit yet.")
        return
    log.info(
        "Fitted the click models to %s events in %.1f s. %s serves. %s",
        f"{len(events):,}",
        time.monotonic() - began,
        choice.model,
        choice.reason,
    )


def _with_shortlists(
    weights: Weights, events: Events, item_counts: Counts, strengths: Strengths
) -> Fit:
    cohorts, lists = shortlists.by_cohort(weights, events)
    if events.items > shortlists.SMALL_CATALOGUE and not lists:
        log.warning("Tastes are too varied for shortlists, so `recommend` will score every item.")
    unseen = np.flatnonzero(events.item_counts.events == 0)
    lists += shortlists.by_item_rate(item_counts, strengths.item, unseen)
    return Fit(weights, lists, cohorts)
