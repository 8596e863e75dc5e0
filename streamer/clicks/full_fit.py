"""The last fit from nothing, and whether a cycle may go on from it.

Its weights never change. A later cycle learns all the events that have come since, and stores what
they have moved as a patch, which replaces the one before. So errors cannot pile up.
"""

import io
import json
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import polars as pl

from streamer.clicks.evaluation.protocols import EvaluationProtocol
from streamer.clicks.evaluation.trials import Earlier
from streamer.clicks.examples import Examples, settled_until_us
from streamer.clicks.models.live import StoredLive
from streamer.clicks.models.live_fit import LiveFit
from streamer.clicks.models.registry import find_model, resolved, worker_models
from streamer.clicks.models.shortlists import Cohorts
from streamer.clicks.models.spread import Start
from streamer.clicks.shards.span import Span
from streamer.clicks.stored_weights import read_start
from streamer.config.settings import Settings
from streamer.database.bulk import read_bytes, write_bytes
from streamer.database.connections import Connection
from streamer.database.revision import HEAD
from streamer.database.statements import Statements

SQL = Statements(__file__)

JOB = "click models"
# Once this share of its events has come since, or has left or settled, a cycle starts from nothing.
_MOST_CHANGE = 0.2
# A batch that was being written during the snapshot may lie before the mark, and pass for old.
_MOST_MISSED = 0.005
_OLDEST = timedelta(days=2)


@dataclass(frozen=True)
class FullFit:
    """All of its fields suit JSON."""

    protocol: EvaluationProtocol
    note: str | None
    read_at: float
    # Unexpired rows: those that it read, and those that the ledger had.
    rows: int
    ledger_rows: int
    unsettled: int
    unsettled_us: tuple[int, int]
    strengths: tuple[float, float]
    effects: list[tuple[str, str, float]]
    # By name: its `fit_id` and `parameters`, and either its `live` numbers or its `width`,
    # `settings` and `cohorts`.
    models: dict[str, dict[str, Any]]

    def store(
        self, connection: Connection, span: Span, settings: Settings, tested: pl.DataFrame
    ) -> None:
        tested.write_ipc(packed := io.BytesIO(), compression="lz4")
        write_bytes(connection, SQL.text["write_test"], packed.getvalue())
        SQL.describe(
            connection, fit=json.dumps(vars(self)), **_conditions(connection, span, settings)
        )
        span.mark(connection, JOB)

    @classmethod
    def to_go_on_from(cls, span: Span, settings: Settings) -> tuple[Self, int] | tuple[None, None]:
        """With the last position that it has seen."""
        with span.transaction() as connection:
            stored = SQL.read(
                connection, **_conditions(connection, span, settings)
            ).scalar_one_or_none()
        if stored is None or (growth := span.growth(JOB)) is None:
            return None, None
        fit, delay = cls(**stored), timedelta(minutes=settings.click_delay_minutes)
        # It has seen the events that have settled since, so only another full fit can test them.
        (first_us, last_us), until_us = fit.unsettled_us, settled_until_us(span, delay)
        settled = fit.unsettled * np.clip((until_us - first_us) / max(last_us - first_us, 1), 0, 1)
        is_near = (
            0 < growth.new_rows <= _MOST_CHANGE * fit.rows
            and growth.old_rows >= (1 - _MOST_CHANGE) * fit.rows
            and growth.old_rows - fit.ledger_rows <= _MOST_MISSED * fit.rows
            and span.read_at.timestamp() - fit.read_at < _OLDEST.total_seconds()
            and settled <= _MOST_CHANGE * (fit.rows - fit.unsettled)
        )
        return (fit, growth.position) if is_near else (None, None)

    def restore(self, examples: Examples) -> tuple[Earlier, dict[str, Start]]:
        """Its models, ready to go on, and where the items of each start. The span must be open."""
        models, starts = {}, {}
        for name, own in self.models.items():
            if patch := find_model(name).patch:
                starts[name] = read_start(examples, name, own["fit_id"], own["width"])
                models[name] = resolved(patch)(own["parameters"], own["settings"], starts[name])
            else:
                models[name] = StoredLive(own["parameters"], LiveFit.from_numbers(**own["live"]))
        with examples.span.transaction() as connection:
            tested = pl.read_ipc(read_bytes(connection, SQL.text["read_test"]))
        effects = {(field, value): effect for field, value, effect in self.effects}
        return Earlier(models, effects, tested), starts

    def cohorts(self, name: str) -> Cohorts | None:
        found = self.models[name]["cohorts"]
        return found and Cohorts(*(np.array(each, np.float32) for each in found))


def _conditions(connection: Connection, span: Span, settings: Settings) -> dict[str, object]:
    """What must be as it was. Users' keys depend on the version of Polars."""
    made_by = [version("streamer"), HEAD, pl.__version__, worker_models()]
    fields = SQL.context_fields(connection).scalar_one()
    return {
        "conditions": json.dumps(
            [made_by, fields, settings.training_events, settings.click_delay_minutes]
        ),
        "forgotten_until": span.forgotten_until,
        "retractions": span.retractions,
    }
