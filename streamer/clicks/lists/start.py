"""What a fit goes on from, and when it must start from nothing.

A fit that goes on counts popularity and pairs afresh, and takes its vectors one round further from
those of the last fit from nothing. It keeps that fit's settings and verdict. So no error adds up.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Codes, Floats
from streamer.clicks.lists.model.evaluation import ListVerdict, kept_gain
from streamer.clicks.lists.model.training import Tuning
from streamer.clicks.lists.model.vectors import Basis
from streamer.clicks.lists.snapshot import JOB, Snapshot, codes_of
from streamer.database.bulk import array
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# Idle users' lists lose about 0.0005 of NDCG for each 1% of likes that they have not seen.
_MOST_NEW_SHARE = 1 / 30
_MOST_WAITING_SHARE = 1 / 3
MOST_AGE = timedelta(days=1)
# The estimate takes chance changes of popularity for real ones, so it is several times too high.
_MOST_LOST_NDCG = 0.01


class Choices(NamedTuple):
    """What held-out likes decided."""

    verdict: ListVerdict
    tuning: Tuning
    # For each personal model, where the history is one item.
    item_weights: Mapping[str, Floats]


@dataclass(frozen=True)
class ListStart:
    """A row of `list_start`."""

    began_at: datetime
    retractions: int
    forgotten_until: datetime | None
    # `Choices`, as JSON.
    settings: list[Any]
    item_ids: list[str]
    basis: memoryview
    ineligible_ids: list[str]
    likes: int
    new_share: float
    waiting_share: float

    @property
    def choices(self) -> Choices:
        verdict, (half_life, floors, weights), item_weights = self.settings
        tuning = Tuning(half_life, np.array(floors), _as_arrays(weights))
        return Choices(ListVerdict(*verdict), tuning, _as_arrays(item_weights))

    def basis_for(self, snapshot: Snapshot) -> Basis:
        rows = np.frombuffer(self.basis, "<f2").reshape(len(self.item_ids), -1)
        return Basis(_codes(self.item_ids, snapshot), rows.astype(np.float32))

    def new_share_of(self, snapshot: Snapshot) -> float:
        """How much has come since the fit from nothing: of the events, or of the likes if more."""
        growth = snapshot.growth
        events = growth.new_rows / max(snapshot.span.events, 1) if growth else 1
        return max(events, abs(snapshot.likes - self.likes) / max(snapshot.likes, 1))

    def has_restocked(self, snapshot: Snapshot, recent: Floats) -> bool:
        """Whether products that most lists have left out now have a large share of the likes."""
        item = _codes(self.ineligible_ids, snapshot)
        returned = (recent * snapshot.items["eligible"].to_numpy())[item[item >= 0]]
        return bool(returned.sum() > _MOST_NEW_SHARE * recent.sum())

    def obstacle(self, snapshot: Snapshot) -> str | None:
        """Why a fit cannot go on from here."""
        span = snapshot.span
        if span.retractions != self.retractions:
            return "a source was taken back"
        if span.forgotten_until != self.forgotten_until:
            return "a user was forgotten"
        if self.new_share_of(snapshot) > _MOST_NEW_SHARE:
            return "a thirtieth of the events are new"
        if self.waiting_share > _MOST_WAITING_SHARE:
            return "a third of the users' lists are behind"
        if span.read_at > self.began_at + MOST_AGE:
            return "a day has passed"
        return None if self.item_ids and snapshot.likes else "there were no likes"


def read_start(connection: Connection) -> ListStart | None:
    row = SQL.read(connection).one_or_none()
    return ListStart(*row) if row else None


def has_drifted(connection: Connection, snapshot: Snapshot, recent: Floats) -> bool:
    """Whether what is popular has changed so much that the lists of idle users would suffer."""
    item_ids, ndcg = SQL.first_recent(connection).one_or_none() or ([], 0)
    item, eligible = _codes(item_ids, snapshot), snapshot.items["eligible"].to_numpy()
    item = item[(item >= 0) & eligible[item]]
    return bool(ndcg * (1 - kept_gain(item, recent * eligible)) > _MOST_LOST_NDCG)


def save_start(connection: Connection, snapshot: Snapshot, choices: Choices, basis: Basis) -> None:
    SQL.save(
        connection,
        began_at=snapshot.span.read_at,
        retractions=snapshot.span.retractions,
        forgotten_until=snapshot.span.forgotten_until,
        settings=json.dumps(choices, default=np.ndarray.tolist),
        item_ids=array(snapshot.items["item_id"][basis.items]),
        basis=basis.rows.astype("<f2").tobytes(),
        ineligible_ids=array(snapshot.items[basis.items].filter(~pl.col("eligible"))["item_id"]),
        likes=snapshot.likes,
    )
    snapshot.span.mark(connection, JOB)


def advance_start(connection: Connection, new_share: float, waiting_share: float) -> None:
    SQL.advance(connection, new_share=new_share, waiting_share=waiting_share)


def _as_arrays(weights: Mapping[str, list[float]]) -> dict[str, Floats]:
    return {model: np.array(each) for model, each in weights.items()}


def _codes(item_ids: list[str], snapshot: Snapshot) -> Codes:
    return codes_of(pl.Series(item_ids, dtype=pl.String), snapshot.items["item_id"].hash(0))
