"""Sets right what commits keep up for the models: items' decayed counts, and what is withheld.

Commits know only the recent past, and earlier effects of context. The worker counts again from its
snapshot, and adds the difference from what was stored then. So commits since are kept, and whatever
a crash leaves undone, the next cycle does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from streamer.arrays import Floats
from streamer.clicks.ledger.clock import MINUTE_US
from streamer.clicks.models import stream
from streamer.clicks.models.constants import HALF_LIVES_S
from streamer.clicks.models.history import NO_TIME, History
from streamer.database.bulk import array, arrays, read_frame
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

# Ingest waits for each transaction.
_ITEMS_AT_ONCE = 5000
# A smaller difference is not worth a write.
_TOLERANCE = 1e-3
_DECAYED = [f"{name}_{z}" for name in ("skips", "positives") for z in range(len(HALF_LIVES_S))]
_COUNTS = ["withheld_events", "withheld_positives", "decayed_us"]


@dataclass(frozen=True)
class Stored:
    """As of one snapshot. `items` is sorted by `id`."""

    items: pl.DataFrame
    withheld_totals: Sequence[int]
    withheld_ids: pl.Series

    @classmethod
    def read(cls, connection: Connection) -> "Stored":
        schema = dict.fromkeys(_COUNTS, pl.Int64) | dict.fromkeys(_DECAYED, pl.Float64)
        items = read_frame(connection, SQL.text["items"], schema | {"id": pl.String})
        ids = read_frame(connection, SQL.text["withheld_ids"], {"id": pl.Int64})["id"]
        return cls(items.sort("id"), SQL.withheld_totals(connection).one(), ids)


def correct(
    database: Database,
    stored: Stored,
    user_ids: pl.Series,
    withheld: History,
    readings: Floats,
    clock_us: int,
) -> None:
    """`readings` has a row for each stored item, as of `clock_us`."""
    items, rows = stored.items, _frame(withheld, user_ids, stored.items["id"])
    until_us = max(clock_us, withheld.clock_us)
    right = stream.decayed(readings[:, : stream.OVERALL], np.full(len(items), until_us - clock_us))
    found = stream.decayed(
        items.select(_DECAYED).to_numpy(), until_us - items["decayed_us"].to_numpy()
    )
    sums = rows.group_by(id="item_id").agg(pl.sum("events", "positives"))
    sums = items.select("id").join(sums, on="id", how="left", maintain_order="left").fill_null(0)
    changes = pl.DataFrame(right - found, _DECAYED, orient="row").with_columns(
        item_id=items["id"],
        events=sums["events"] - items["withheld_events"],
        positives=sums["positives"] - items["withheld_positives"],
    )
    is_off = pl.Series(np.max(np.abs(found - right) / (1 + np.abs(right)), axis=1) > _TOLERANCE)
    changes = changes.filter(is_off | (changes["events"] != 0) | (changes["positives"] != 0))
    changes = changes.select(
        "item_id",
        "events",
        "positives",
        decayed="{" + pl.concat_str(_DECAYED, separator=",") + "}",
    )
    for part in changes.iter_slices(_ITEMS_AT_ONCE):
        with database.transaction() as connection:
            SQL.correct_items(connection, clock_us=until_us, **arrays(part))

    events, positives = stored.withheld_totals
    with database.transaction() as connection:
        SQL.replace_withheld(
            connection,
            ids=array(stored.withheld_ids),
            more_events=rows["events"].sum() - events,
            more_positives=rows["positives"].sum() - positives,
            **arrays(rows),
        )


def _frame(withheld: History, user_ids: pl.Series, item_ids: pl.Series) -> pl.DataFrame:
    """The rows, added up by five minutes."""
    contexts = pl.Series(
        [None if text == "{}" else text for text in withheld.contexts], dtype=pl.String
    )
    rows = pl.DataFrame(
        {
            "user_id": user_ids[withheld.user],
            "item_id": item_ids[withheld.item],
            "context": contexts[withheld.context]
            if len(contexts)
            else pl.repeat(None, len(withheld.user), dtype=pl.String, eager=True),
            "time_us": withheld.time_us,
            "events": withheld.kind != Kind.CLICK.value,
            "positives": withheld.kind % 2 == 1,
        }
    )
    groups = rows.group_by(
        "user_id", "item_id", "context", step=pl.col("time_us") // (5 * MINUTE_US)
    )
    sums = groups.agg(pl.sum("events", "positives").cast(pl.Int64), pl.max("time_us"))
    return sums.drop("step").with_columns(timed=pl.col("time_us") > NO_TIME)
