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
from streamer.clicks.lists.model.evaluation import Verdict, kept_gain
from streamer.clicks.lists.model.training import Tuning
from streamer.clicks.lists.model.vectors import Basis
from streamer.clicks.lists.snapshot import Moment, Snapshot
from streamer.database.bulk import array
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# Idle users' lists lose about 0.0005 of NDCG for each 1% of likes that they have not seen.
_MOST_NEW_SHARE = 1 / 30
_MOST_AGE = timedelta(days=1)
# The estimate takes chance changes of popularity for real ones, so it is several times too high.
_MOST_LOST_NDCG = 0.01


class Choices(NamedTuple):
    """What held-out likes decided."""

    verdict: Verdict
    tuning: Tuning
    # For each personal model, where the history is one item.
    item_weights: Mapping[str, Floats]


@dataclass(frozen=True)
class Start:
    """A row of `list_start`."""

    began_at: datetime
    retractions: int
    forgotten_until: datetime | None
    settings: list[Any]
    item_ids: list[str]
    basis: memoryview
    likes: int
    new_likes: int
    clock_us: int
    read_us: int

    @property
    def moment(self) -> Moment:
        return Moment(self.clock_us, self.read_us)

    @property
    def choices(self) -> Choices:
        verdict, (half_life, floors, weights), item_weights = self.settings
        tuning = Tuning(half_life, np.array(floors), _as_arrays(weights))
        return Choices(Verdict(*verdict), tuning, _as_arrays(item_weights))

    def basis_for(self, snapshot: Snapshot) -> Basis:
        rows = np.frombuffer(self.basis, "<f2").reshape(len(self.item_ids), -1)
        return Basis(_codes(self.item_ids, snapshot), rows.astype(np.float32))

    def added_likes(self, snapshot: Snapshot) -> int:
        """Since the last fit. A full span loses about as many as it gains, so there, times tell."""
        later = 0 if snapshot.span.whole else snapshot.later_likes
        return max(abs(snapshot.likes - self.likes), later)

    def obstacle(self, snapshot: Snapshot) -> str | None:
        """Why a fit cannot go on from here."""
        span = snapshot.span
        if span.retractions != self.retractions:
            return "a source was taken back"
        if span.forgotten_until != self.forgotten_until:
            return "a user was forgotten"
        if self.new_likes + self.added_likes(snapshot) > _MOST_NEW_SHARE * snapshot.likes:
            return "a thirtieth of the likes are new"
        if span.read_at > self.began_at + _MOST_AGE:
            return "a day has passed"
        return None if self.item_ids and snapshot.likes else "there were no likes"


def read_start(connection: Connection) -> Start | None:
    row = SQL.read(connection).one_or_none()
    return Start(*row) if row else None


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
        likes=snapshot.likes,
        **snapshot.moment._asdict(),
    )


def advance_start(connection: Connection, snapshot: Snapshot, start: Start) -> None:
    likes = {"likes": snapshot.likes, "new_likes": start.added_likes(snapshot)}
    SQL.advance(connection, **likes, **snapshot.moment._asdict())


def _as_arrays(weights: Mapping[str, list[float]]) -> dict[str, Floats]:
    return {model: np.array(each) for model, each in weights.items()}


def _codes(item_ids: list[str], snapshot: Snapshot) -> Codes:
    """An item that has left the span gets -1."""
    given = pl.DataFrame({"item_id": item_ids}, {"item_id": pl.String})
    known = snapshot.items.select("item_id").with_row_index("code")
    codes = given.join(known, "item_id", "left", maintain_order="left")["code"]
    return codes.cast(pl.Int32).fill_null(-1).to_numpy()
