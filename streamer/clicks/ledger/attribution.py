"""A click takes the context of its impression: the last one of the same user and item before it.

A commit looks in its own batch and among the plain rows. The worker looks in the whole ledger, and
so also serves a click that came before its impression, or after that was packed.
"""

import polars as pl

from streamer.clicks.ledger import storage
from streamer.clicks.ledger.clock import read_clock
from streamer.clicks.ledger.projections import apply_to, read_projections
from streamer.clicks.ledger.segments import SHARDS, pack, unpack
from streamer.database.bulk import arrays
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

_PAIR = ["user_id", "item_id"]
_IMPRESSION = {
    "user_id": pl.String,
    "item_id": pl.String,
    "time_us": pl.Int64,
    "context": pl.String,
}


def attribute_batch(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    is_click = rows["kind"] == Kind.CLICK
    if not is_click.any():
        return rows
    if rows["context"].null_count() == len(rows) and not SQL.any_context(connection).scalar_one():
        return rows
    pairs = arrays(rows.filter(is_click).select(_PAIR).cast(pl.String))
    stored = SQL.plain_impressions(connection, **pairs)
    return _attributed(rows, pl.DataFrame(list(map(tuple, stored)), _IMPRESSION, orient="row"))


def attribute_ledger(database: Database) -> None:
    """Run it after the plain rows have been packed."""
    with database.transaction() as connection:
        is_due = SQL.due(connection).scalar_one()
    for shard in range(SHARDS) if is_due else ():
        with database.transaction() as connection:
            storage.SQL.lock(connection)
            _attribute_shard(connection, shard)


def _attribute_shard(connection: Connection, shard: int) -> None:
    segments = [each for each in storage.read_shard(connection, shard) if not each.expired]
    if not any(b"[%d," % Kind.CLICK in segment.traits for segment in segments):
        return
    parts = [unpack([each]).frame().with_columns(segment=n) for n, each in enumerate(segments)]
    old = pl.concat(parts)
    new = _attributed(old, pl.DataFrame(schema=_IMPRESSION))
    changed = new["context"].ne_missing(old["context"])
    if not changed.any():
        return
    for number in new.filter(changed)["segment"].unique():
        segment = segments[number]
        storage.take_segments(connection, [(shard, segment.source_id, segment.position)])
        storage.write_segments(connection, pack(new.filter(segment=number), segment.position))
    # One call, as a writer's, so that the counts are locked in one order.
    moved = pl.concat([old.filter(changed), new.filter(changed).with_columns(-pl.col("positives"))])
    contexts = read_projections(connection)["context_counts"]
    apply_to(connection, [contexts], moved, -1, read_clock(connection))


def _attributed(rows: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """With no impression before it, a click takes the first one after it."""
    numbered = rows.select(*_IMPRESSION, "kind").cast(pl.Schema(_IMPRESSION)).with_row_index()
    clicks = numbered.filter(kind=Kind.CLICK.value).sort("time_us")
    impressions = numbered.filter(pl.col("context").is_not_null(), kind=Kind.IMPRESSION.value)
    impressions = pl.concat([earlier, impressions.select(*_IMPRESSION)])
    impressions = impressions.join(clicks, on=_PAIR, how="semi", maintain_order="left")
    impressions = impressions.sort("time_us", maintain_order=True)
    for strategy in ("forward", "backward"):
        found = clicks.join_asof(
            impressions, on="time_us", by=_PAIR, strategy=strategy, check_sortedness=False
        )
        clicks = clicks.with_columns(
            found["context_right"].fill_null(clicks["context"]).alias("context")
        )
    return rows.with_columns(rows["context"].clone().scatter(clicks["index"], clicks["context"]))
