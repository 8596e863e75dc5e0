"""The one transaction: offsets, rejects and a feature's own rows, together or not at all.

Every writer takes its locks in this order, and each table's keys in sorted order: offsets, the
lock that `forget_user` waits for, event ids, and then the feature's tables.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar, get_args

import polars as pl

from streamer.config.topics import SourceKind
from streamer.database.connections import Connection, Database
from streamer.database.frozen import end_frozen
from streamer.database.statements import Statements
from streamer.errors import BusyError, ConflictError
from streamer.pipeline.arrivals import Arrivals
from streamer.pipeline.rejects import Reject, add_rejects, resolve_rejects
from streamer.pipeline.screening import without_duplicates, without_forgotten
from streamer.records import Partition, ProductChange

log = logging.getLogger(__name__)

SQL = Statements(__file__)

# What became of a record. The last two are remarks on one that has another outcome as well: its
# time was far ahead, or it deleted a product that was not there.
Outcome = Literal[
    "counted", "rejected", "filtered", "duplicates", "forgotten", "redated", "unmatched"
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
Tally = Counter[Outcome]
# How long a finished transaction waits for its check, before it gives its locks up.
_CHECK_SECONDS = 0.1


class _UncheckedError(Exception):
    """Rolls a transaction back, to try it again when its check is over."""


Rows = TypeVar("Rows")
Result = TypeVar("Result")


class FeatureWriter(NamedTuple, Generic[Rows, Result]):
    """How a feature stores what was decoded for it. Both run in the caller's transaction."""

    add: Callable[[Connection, Rows], Result]
    # Removes all that came from the sources with these ids.
    retract: Callable[[Connection, *tuple[int, ...]], None]


class Writers(NamedTuple):
    """A writer for each kind of source."""

    interactions: FeatureWriter[pl.DataFrame, None]
    # It returns the deletions that matched no product.
    products: FeatureWriter[Sequence[ProductChange], list[ProductChange]]


@dataclass
class Move:
    """A partition's step from `start` to `next_offset`. Both are None in a retry."""

    start: int | None
    next_offset: int | None
    reached_ms: int | None = None
    leader_epoch: int | None = None
    tally: Tally = field(default_factory=Counter)


@dataclass
class Batch:
    kind: SourceKind
    moves: dict[Partition, Move] = field(default_factory=dict)
    interactions: Arrivals = field(default_factory=Arrivals)
    products: list[ProductChange] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    # Stored rejects that this batch counts after all.
    resolved_ids: list[int] = field(default_factory=list)


def write_batch(
    database: Database,
    writers: Writers,
    batch: Batch,
    give_up: Callable[[], bool] = lambda: False,
    check: Future[None] | None = None,
) -> Tally:
    """Commit a batch once `check` has passed, waiting out other writers' locks.

    ConflictError means that nothing was written. After UnavailableError it may have been or not:
    the stored offsets tell.
    """
    while True:
        try:
            with database.transaction() as connection:
                tally = _write(connection, writers, batch)
                if check:
                    if not wait([check], _CHECK_SECONDS).done:
                        raise _UncheckedError
                    check.result()
                return tally
        except _UncheckedError:
            assert check
            check.result()
        except BusyError:
            if give_up():
                raise
            log.warning(
                "Waiting for a lock that another transaction holds, such as another consumer's"
                " large commit, a rebuild, or a forget_user that is not committed."
            )
            end_frozen(database)


def _write(connection: Connection, writers: Writers, batch: Batch) -> Tally:
    forgotten_until_us = _begin(connection, batch)
    if batch.resolved_ids:
        resolve_rejects(connection, batch.resolved_ids)
    total: Tally = Counter()
    for move in batch.moves.values():
        total.update(move.tally)
    if batch.rejects:
        dropped = add_rejects(connection, batch.rejects, forgotten_until_us)
        _recount(connection, total, dropped, "rejected", "forgotten")
    if batch.interactions:
        events = batch.interactions.rows
        if events["event_id"].null_count() < events.height:
            events, dropped = without_duplicates(connection, events)
            _recount(connection, total, dropped, "counted", "duplicates")
        if forgotten_until_us is not None:
            events, dropped = without_forgotten(connection, events, forgotten_until_us)
            _recount(connection, total, dropped, "counted", "forgotten")
        writers.interactions.add(connection, events)
    if batch.products:
        unmatched = [change[:2] for change in writers.products.add(connection, batch.products)]
        places = pl.DataFrame(unmatched, ["source_id", "partition"], orient="row")
        _recount(connection, total, places, None, "unmatched")
    return total


def _begin(connection: Connection, batch: Batch) -> int | None:
    """Move the offsets and hold off `forget_user`. Return the latest time that it has barred."""
    steps = [
        {
            "source_id": partition.source_id,
            "partition": partition.number,
            "start": move.start,
            "next_offset": move.next_offset,
            "reached_ms": move.reached_ms,
            "leader_epoch": move.leader_epoch,
            **{outcome: move.tally[outcome] for outcome in OUTCOMES},
        }
        for partition, move in batch.moves.items()
    ]
    begun = SQL.begin(
        connection, moves=json.dumps(steps), has_users=batch.kind == "interactions"
    ).one()
    if not begun.moved:
        raise ConflictError("Another process has counted these records already.")
    forgotten_until_us: int | None = begun.forgotten_until_us
    return forgotten_until_us


def _recount(
    connection: Connection, total: Tally, dropped: pl.DataFrame, was: Outcome | None, now: Outcome
) -> None:
    """Tally rows under their true outcome, which only the database could tell."""
    if dropped.is_empty():
        return
    for source_id, number, records in dropped.group_by("source_id", "partition").len().rows():
        change = dict.fromkeys(OUTCOMES, 0) | {now: records} | ({was: -records} if was else {})
        SQL.recount(connection, source_id=source_id, number=number, **change)
        total.update(change)
