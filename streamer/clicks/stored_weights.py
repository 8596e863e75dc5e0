"""Users' and items' weights in PostgreSQL. Each part writes and reads those of its own users."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from streamer.arrays import Flags, Floats, Integers, Matrix
from streamer.clicks.examples import Examples, LedgerPart
from streamer.clicks.models.live_fit import item_bases
from streamer.clicks.models.rates import Shrunk, clip_probability
from streamer.clicks.models.shortlists import Cohorts
from streamer.clicks.models.spread import Spread, Start, Vectors
from streamer.clicks.models.weights import Weights
from streamer.clicks.shards.span import Span
from streamer.database.bulk import SLICE_ROWS, array, copy_in, read_frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

# A patch has an id whose log-odds on its new events have moved by more than this, on average.
_USER_MOVE, _ITEM_MOVE = 0.05, 0.02
# Evidence is stored as a byte: its logarithm, with so many steps to a doubling, and 1 at this one.
_STEPS, _STEP_OF_ONE = 6, 48
_STORED = {"place": pl.Int64, "weights": pl.String, "evidence": pl.String}


def read_start(examples: Examples, name: str, fit_id: int, width: int) -> Start:
    """For the items of the new events. Each part is left with that of their users."""
    wanted = examples.dataset.shards.add(_read_users, examples.span, name, fit_id, width) > 0
    return _read(examples.span, "item", fit_id, examples.item_ids, wanted, width)


def write_weights(
    examples: Examples,
    spread: Spread,
    fit_id: int,
    vectors: Vectors,
    cohorts: Cohorts | None,
    evidence: Matrix | Start | None,
) -> None:
    """Given the items' `Start`, it writes only the ids that are new or have moved."""
    span, wanted = examples.span, spread.item_counts.events > 0
    if isinstance(start := evidence, Start):
        moves, events = spread.shards.add(_item_moves, vectors, start.weights)
        wanted, evidence = np.where(start.found, moves > _ITEM_MOVE * events, events > 0), None
    assert not isinstance(evidence, Start)
    shared = span, fit_id, vectors, cohorts, spread.user_prior, evidence is not None
    spread.shards.each(_write_users, *shared)
    bases, items = item_bases(spread), np.flatnonzero(wanted)
    for rows in np.array_split(items, 1 + len(items) // SLICE_ROWS):
        own = None if evidence is None else evidence[rows]
        frame = _frame(fit_id, vectors.item[rows], own, bases[rows])
        with span.database.transaction() as connection:
            frame = frame.with_columns(item_id=examples.item_ids[rows])
            copy_in(connection, "streamer_data.item_weights", frame)


def _write_users(
    part: LedgerPart,
    span: Span,
    fit_id: int,
    vectors: Vectors,
    cohorts: Cohorts | None,
    prior: Shrunk,
    with_evidence: bool,
) -> None:
    weights, users = vectors.weights(part), np.flatnonzero(part.known.events)
    if part.goes_on:
        start, user = part.starts[vectors.name], part.train.user
        moves = _moves(part, weights, Weights(start.weights, vectors.item, vectors.logistic))
        moved = np.bincount(user, moves - _USER_MOVE, len(start.found)) > 0
        users = np.flatnonzero(moved | ~start.found)
    evidence = part.own[vectors.name].evidence() if with_evidence else None
    for some, ids in part.ids_by_shard(part.fitted[users] if part.goes_on else users):
        rows = users[some]
        own = None if evidence is None else evidence[rows]
        frame = _frame(fit_id, weights.user[rows], own, prior.log_lifts(part.known[rows]))
        # The tables of fits call a cohort a segment.
        frame = frame.with_columns(
            user_id=ids, segment=cohorts.of(weights.user[rows]) if cohorts else 1
        )
        span.write_users("streamer_data.user_weights", frame.sort("user_id"))


def _item_moves(part: LedgerPart, vectors: Vectors, start: Matrix) -> tuple[Any, Integers]:
    weights, item = vectors.weights(part), part.train.item
    moves = _moves(part, weights, Weights(weights.user, start, vectors.logistic))
    return np.bincount(item, moves, len(start)), np.bincount(item, minlength=len(start))


def _moves(part: LedgerPart, after: Weights, before: Weights) -> Floats:
    new, old = (logit(clip_probability(each.predict(part.train))) for each in (after, before))
    return np.asarray(np.abs(new - old))


def _frame(fit_id: int, weights: Matrix, evidence: Matrix | None, bases: Floats) -> pl.DataFrame:
    # Polars writes the shortest text that reads back as the same float32.
    frame = pl.DataFrame(weights, orient="row").select(
        weights="{" + pl.concat_str(pl.all(), separator=",") + "}"
    )
    if evidence is not None:
        steps = (np.log2(evidence.clip(1e-9)) * _STEPS + _STEP_OF_ONE).round().clip(0, 255)
        digits = np.frombuffer(
            steps.astype(np.uint8).tobytes().hex().encode(), f"S{2 * steps.shape[1]}"
        )
        frame = frame.with_columns(evidence="\\x" + pl.Series(digits).cast(pl.String))
    return frame.with_columns(
        base=bases.astype(np.float32), fit_id=pl.Series([fit_id] * len(bases))
    )


def _read_users(part: LedgerPart, span: Span, name: str, fit_id: int, width: int) -> Integers:
    ids, timeline = part.ids(part.fitted), part.timeline
    part.starts[name] = _read(span, "user", fit_id, ids, np.ones(len(ids), bool), width)
    return np.bincount(timeline.events.item[timeline.new > 0], minlength=timeline.events.items)


def _read(span: Span, side: str, fit_id: int, ids: pl.Series, wanted: Flags, width: int) -> Start:
    weights = np.zeros((len(ids), width), np.float32)
    start = Start(weights, np.zeros_like(weights), np.zeros(len(ids), bool))
    # In the order of the index, neighbours share its pages.
    places = np.flatnonzero(wanted)[ids.filter(wanted).arg_sort()]
    for some in np.array_split(places, 1 + len(places) // SLICE_ROWS):
        with span.database.transaction() as connection:
            SQL.prefer_indexes(connection)
            keys = {"fit_id": fit_id, "ids": array(ids[some])}
            found = read_frame(connection, SQL.text["read"].format(side=side), _STORED, **keys)
        if len(rows := some[found["place"].to_numpy() - 1]):
            numbers = found["weights"].str.strip_chars("{}").str.split(",").explode()
            steps = np.frombuffer(bytes.fromhex(found["evidence"].str.join().item()), np.uint8)
            start.weights[rows] = numbers.cast(pl.Float32).to_numpy().reshape(len(rows), -1)
            start.evidence[rows] = 2 ** ((steps.reshape(len(rows), -1) / 1 - _STEP_OF_ONE) / _STEPS)
            start.found[rows] = True
    return start
