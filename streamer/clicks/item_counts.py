"""Items' counts and the withheld rows, as a cycle finds them in its snapshot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from streamer.arrays import Matrix
from streamer.clicks.ledger.clock import MINUTE_US
from streamer.clicks.models import stream
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NO_TIME
from streamer.clicks.shards.span import Span
from streamer.database.bulk import read_frame
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# The worker adds up withheld rows by this much time.
STEP_US = 5 * MINUTE_US
WITHHELD = pl.Schema(
    dict.fromkeys(("user_id", "item_id", "context"), pl.String())
    | dict.fromkeys(("time_us", "events", "positives"), pl.Int64())
)
_COUNTS = ("events", "positives", "withheld_events", "withheld_positives", "decayed_us")
_DECAYED = [f"decayed {z}" for z in range(stream.DECAYED)]
# So many items are read even if the span lacks them, so that shortlists may still have them.
_LEAST_ITEMS = 200_000


@dataclass(frozen=True)
class Stored:
    # Sorted by `id`.
    items: pl.DataFrame
    decayed: Matrix
    # The withheld rows that the cycle judges again, with their `id`.
    judged: pl.DataFrame
    # Those that stay, as they are from before the span or straddle its start. Of the former, there
    # is only a sum for each item, with no user.
    kept: pl.DataFrame
    withheld_totals: tuple[int, int]

    @classmethod
    def read(cls, connection: Connection, span: Span) -> Self:
        start_us = int(max(span.edge_us, NO_TIME))
        schema = dict.fromkeys(_COUNTS, pl.Int64) | dict.fromkeys(_DECAYED, pl.Float32)
        wanted = {"whole": span.whole, "start_us": max(start_us, 0), "least": _LEAST_ITEMS}
        items = read_frame(connection, SQL.text["items"], schema | {"id": pl.String}, **wanted)
        items = items.sort("id")
        columns = WITHHELD | {"id": pl.Int64(), "judged": pl.Boolean()}
        steps = {"start_us": start_us, "judged_us": start_us - start_us % STEP_US + STEP_US}
        rows = read_frame(connection, SQL.text["withheld"], columns, **steps)
        events, positives = SQL.withheld_totals(connection).one()
        return cls(
            items.drop(_DECAYED),
            items.select(_DECAYED).to_numpy(),
            rows.filter(judged=True).drop("judged"),
            rows.filter(judged=False).drop("judged"),
            (events, positives),
        )

    def by_item(self, rows: pl.DataFrame) -> Counts:
        sums = rows.group_by(id="item_id").agg(pl.sum("events", "positives"))
        sums = self.items.select("id").join(sums, on="id", how="left", maintain_order="left")
        return Counts(*(sums[name].fill_null(0).to_numpy() for name in ("events", "positives")))

    def beyond(self, read: Counts) -> Counts:
        """What the models' counts have from the rows that were not read."""
        withheld = self.by_item(self.kept)
        return Counts(
            np.maximum(self.items["events"].to_numpy() - read.events - withheld.events, 0),
            np.maximum(self.items["positives"].to_numpy() - read.positives - withheld.positives, 0),
        )
