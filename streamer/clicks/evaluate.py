"""A comparison of click models on request. It is stored, and changes nothing that serves."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import count

from streamer.clicks.decayed_counts import recount
from streamer.clicks.evaluation.protocols import (
    Comparison,
    EvaluationProtocol,
    compare,
    count_folds,
)
from streamer.clicks.examples import read_examples
from streamer.clicks.models.registry import ModelSpec
from streamer.clicks.runs import finish_run, start_run
from streamer.clicks.shards.clusters import on_cluster
from streamer.clicks.shards.span import open_span
from streamer.clicks.shards.steps import Cluster
from streamer.config.settings import Settings
from streamer.database.connections import Database


def evaluate(
    database: Database,
    settings: Settings,
    protocol: EvaluationProtocol,
    specs: Sequence[ModelSpec],
    repeats: int,
    progress: Callable[[str, int, int], None],
) -> tuple[int, Comparison]:
    """Return the run's id and its results. `progress` is told (model, steps done, all steps)."""
    began = time.monotonic()

    def job(cluster: Cluster) -> Comparison:
        with open_span(database, settings.training_events) as span:
            examples = read_examples(cluster, span, timedelta(minutes=settings.click_delay_minutes))
        if not span.whole:
            recount(examples, examples.dataset.effects())
        done, steps = count(), len(specs) * count_folds(examples.dataset, protocol, repeats)
        return compare(
            examples.dataset,
            protocol,
            specs,
            repeats=repeats,
            progress=lambda model: progress(model, next(done), steps),
        )

    comparison = on_cluster(settings, job)
    with database.transaction() as connection:
        run_id = start_run(connection, "evaluate", time.monotonic() - began)
        finish_run(connection, run_id, comparison)
    return run_id, comparison
