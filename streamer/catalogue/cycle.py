"""The classifier's cycle: hold products out, tune on some, measure on the others, publish."""

import logging
from dataclasses import replace
from itertools import chain

from streamer.catalogue import classifier, suspects
from streamer.catalogue.classifier import TEXTBOOK_ALPHA, ClassifierState
from streamer.catalogue.model.fitting import TunedModel, fit
from streamer.catalogue.model.folds import ProductSample, fold_of, held_out
from streamer.catalogue.model.metrics import measure
from streamer.catalogue.model.naive_bayes import textbook_probabilities
from streamer.catalogue.products import lock_products
from streamer.catalogue.runs import CategoryRun, add_run, expire_runs, last_run
from streamer.catalogue.sample import read_sample
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.errors import ConflictError
from streamer.gate import refusal

log = logging.getLogger(__name__)


def run_cycle(database: Database, settings: Settings) -> None:
    """Does nothing unless products or settings have changed since the last run."""
    with database.transaction() as connection:
        expire_runs(connection, settings.evaluation_retention_days)
        language = lock_products(connection)
        classifier.configure(connection, settings, None)
    if settings.language not in (None, language):
        log.warning(
            "Titles are counted in %s: run `streamer migrate` to change to %s.",
            language,
            settings.language,
        )
    with database.transaction(snapshot=True) as connection:
        state = classifier.read_state(connection)
        last_changes, held_back = last_run(connection)
        if not state.products:
            return
        if state.changes == last_changes:
            log.info("No new products, so the classifier stays as it is.")
            return
        sample = read_sample(connection, state)
        other = suspects.next_sample(connection, state, sample)

    alpha = state.fixed_alpha or TEXTBOOK_ALPHA
    tuned = fit(sample, state.fixed_alpha, alpha) if state.tunable else None
    refused = _refusal(tuned, alpha, held_back) if tuned else None
    tuned = None if refused else tuned
    run = replace(_evaluate(sample, state, tuned, alpha), held_back=refused)
    checked = suspects.check(tuned, other) if tuned else []

    with database.transaction() as connection:
        now = classifier.read_state(connection, lock=True)
        if now.settings != state.settings:
            raise ConflictError(
                "The classifier's settings changed during the cycle, so its result is dropped: give"
                " every `migrate` and worker the same ones."
            )
        if tuned:
            classifier.publish(connection, tuned)
            suspects.store(connection, checked)
        elif now.tuned:
            classifier.SQL.forget_tuning(connection)
        add_run(connection, run)
    if refused:
        log.warning("Categories: the tuned classifier is held back. %s", refused)
    if run.figures:
        log.info(
            "Categories: top-1 %.3f and top-3 %.3f on %d held-out products.",
            run.figures.overall["top1"],
            run.figures.overall["top3"],
            run.test_products,
        )
    else:
        log.info("Categories: %s", run.note)


def _refusal(model: TunedModel, alpha: float, held_back: bool) -> str | None:
    test = range(1)
    figures = chain(
        model.figures(test, alpha, short_queries=False),
        model.figures(test, alpha, short_queries=True),
    )
    return refusal(figures, held_back=held_back)


def _evaluate(
    sample: ProductSample, state: ClassifierState, tuned: TunedModel | None, alpha: float
) -> CategoryRun:
    """Without a `tuned` model, the figures are those of the textbook one with this `alpha`."""
    if len(sample.categories) < 2:
        return CategoryRun(state.changes, state.products, note="There is only one category.")
    fold = fold_of(sample, 0, sample.titles, held_out(sample, 0))
    trained = int(fold.products.sum())
    if not (len(fold.labels) and trained):
        note = "There are too few different titles to hold some out."
        return CategoryRun(state.changes, state.products, note=note)
    found = tuned.probabilities(fold, 0) if tuned else textbook_probabilities(fold, alpha)
    return CategoryRun(
        state.changes,
        trained,
        len(fold.labels),
        tuned.parameters.alpha if tuned else alpha,
        tuned.parameters.temperature if tuned else 1,
        measure(found, fold.labels, sample.categories["category"]),
    )
