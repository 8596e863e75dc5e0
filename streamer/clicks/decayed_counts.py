"""Sets right what commits keep up for the models: items' decayed counts, and what is withheld.

Commits know only the recent past, and earlier effects of context. The worker counts again from its
snapshot, and adds the difference from what was stored then. So commits since are kept, and whatever
a crash leaves undone, the next cycle does. What rows before the span have added stays.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Matrix
from streamer.clicks.examples import Examples, LedgerPart
from streamer.clicks.item_counts import STEP_US, WITHHELD, Stored
from streamer.clicks.models.contexts import Effects
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import CLICK, NO_TIME
from streamer.clicks.models.stream import DECAYED, FOR_EVER, POSITIVES, left_after
from streamer.database.bulk import array, arrays
from streamer.database.connections import Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

# Ingest waits for each transaction.
_ITEMS_AT_ONCE = 5000
# A smaller difference is not worth a write, in a full cycle and in one that goes on from it.
_TOLERANCES = 1e-3, 0.03
# Where less than this is left of older rows, their count at the span's start cannot be told.
_LEAST_LEFT = 1 / 32


class Recount(NamedTuple):
    # Items' decayed counts as of the clock: as they should be, and as they were stored.
    right: Matrix
    found: Matrix
    clock_us: int
    withheld: pl.DataFrame


def recount(examples: Examples, effects: Effects) -> Recount:
    """This also tells the dataset what the decayed counts were when the span began."""
    dataset, stored = examples.dataset, examples.stored
    own, own_us = dataset.decayed_counts(effects)
    clock_us = max(own_us, dataset.clock.latest_us)
    right = own * left_after(np.array([clock_us - own_us]))
    found = stored.decayed * left_after(clock_us - stored.items["decayed_us"].to_numpy())
    rows = _new_withheld(examples)
    older = dataset.older_decayed.copy()
    if not examples.span.whole:
        read = dataset.shards.add(LedgerPart.rows_by_item)
        given = found + _decayed(stored, stored.judged, clock_us) - _decayed(stored, rows, clock_us)
        left = left_after(np.array([clock_us - dataset.first_us]))
        older = _older(older, right, read, given, left)
        dataset.older_decayed[:] = older / left.clip(_LEAST_LEFT) * (left >= _LEAST_LEFT)
    return Recount(right + older, found, clock_us, rows)


def _older(plain: Matrix, own: Matrix, read: Counts, given: Matrix, left: Matrix) -> Matrix:
    """What the rows before the span add: the `given` counts less the span's `own`.

    `plain` has those rows' counts for all time, with no regard to context.
    """
    # Skips that came before any effect of context was known now weigh as those in the span do.
    skips = read.events - read.positives
    unweighed = np.isclose(given[:, FOR_EVER], plain[:, FOR_EVER] + skips, 1e-4) & (skips > 0)
    given[unweighed, :POSITIVES] *= (own[unweighed, FOR_EVER] / skips[unweighed]).clip(0)[:, None]
    older: Matrix = given - own
    older[:, FOR_EVER] *= plain[:, FOR_EVER] != 0
    older[:, -1] = plain[:, -1]
    # They are at least as old as the span, which makes the quick half-lives a plain recount.
    return older.clip(0, np.repeat(older[:, [FOR_EVER, -1]].clip(0), POSITIVES, axis=1) * left)


def correct(database: Database, examples: Examples, counted: Recount) -> None:
    stored, (right, found, clock_us, rows) = examples.stored, counted
    withheld = pl.concat([stored.kept.drop("id"), rows])
    sums, tolerance = stored.by_item(withheld), _TOLERANCES[examples.dataset.goes_on]
    changes = stored.items.select(
        item_id="id",
        events=sums.events - stored.items["withheld_events"],
        positives=sums.positives - stored.items["withheld_positives"],
    )
    is_off = np.max(np.abs(found - right) / (1 + np.abs(right)), axis=1) > tolerance
    is_off |= ((changes["events"] != 0) | (changes["positives"] != 0)).to_numpy()
    numbers = pl.DataFrame((right - found)[is_off], orient="row")
    text = numbers.select("{" + pl.concat_str(pl.all(), separator=",") + "}").to_series()
    for part in changes.filter(is_off).with_columns(decayed=text).iter_slices(_ITEMS_AT_ONCE):
        with database.transaction() as connection:
            SQL.correct_items(connection, clock_us=clock_us, **arrays(part))

    # Rows that are stored as they should be stay.
    alike: dict[str, Any] = {"on": list(WITHHELD), "nulls_equal": True}
    staying = stored.judged.unique(list(WITHHELD)).join(rows, how="semi", **alike)
    added = rows.join(staying, how="anti", **alike).with_columns(timed=pl.col("time_us") > NO_TIME)
    events, positives = stored.withheld_totals
    with database.transaction() as connection:
        SQL.replace_withheld(
            connection,
            ids=array(stored.judged.join(staying, on="id", how="anti")["id"]),
            more_events=withheld["events"].sum() - events,
            more_positives=withheld["positives"].sum() - positives,
            **arrays(added),
        )


def _new_withheld(examples: Examples) -> pl.DataFrame:
    """Without what the rows that straddle the span's start have already."""
    rows = examples.dataset.shards.add(_withheld)
    rows = rows.with_columns(item_id=examples.item_ids[rows["item"]]).select(*WITHHELD)
    same = [pl.col("user_id"), pl.col("item_id"), pl.col("time_us") // STEP_US]
    return rows.join(examples.stored.kept, on=same, how="anti")


def _withheld(part: LedgerPart) -> pl.DataFrame:
    contexts = pl.Series(part.history.contexts or ["{}"]).replace("{}", None)
    none = replace(part.history)
    none.keep(np.empty(0, np.int64))
    rows = pl.concat(
        pl.DataFrame(
            {
                "user": h.user,
                "item": h.item,
                "context": contexts[h.context if h.contexts else 0 * h.user],
                "time_us": h.time_us,
                "events": h.kind < CLICK,
                "positives": h.kind % 2 == 1,
            }
        )
        for h in part.withheld or [none]
    )
    groups = rows.group_by("user", "item", "context", step=pl.col("time_us") // STEP_US)
    sums = groups.agg(pl.sum("events", "positives").cast(pl.Int64), pl.max("time_us")).sort("user")
    return sums.with_columns(user_id=part.ids(sums["user"].to_numpy()))


def _decayed(stored: Stored, rows: pl.DataFrame, clock_us: int) -> Matrix:
    """What these rows add to the decayed counts."""
    rows = rows.join(stored.items.select(item_id="id").with_row_index(), on="item_id")
    counts = rows.select(pl.col("events") - pl.col("positives"), "positives").to_numpy()
    added = np.repeat(counts, POSITIVES, axis=1) * left_after(clock_us - rows["time_us"].to_numpy())
    sums = np.zeros((len(stored.items), DECAYED), np.float32)
    np.add.at(sums, rows["index"].to_numpy(), added)
    return sums
