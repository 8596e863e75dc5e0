"""Which version of a product holds, and who decides its categories. Nothing here does I/O.

Within a partition the later offset wins. Among the partitions' latest versions the later time wins.
So the outcome depends on the set of changes alone, and not on their order or their batches.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from streamer.records import ProductChange

NAMES = pl.List(pl.String)
# The fields of a ProductChange. `feed` holds the record's categories, and is null in a deletion.
CHANGES = {
    "source_id": pl.Int32,
    "partition": pl.Int32,
    "offset": pl.Int64,
    "time_us": pl.Int64,
    "id": pl.String,
    "title": pl.String,
    "description": pl.String,
    "feed": NAMES,
    "available": pl.Boolean,
    "expires_us": pl.Int64,
    "key": pl.String,
    "timed": pl.Boolean,
}
# `place` is where the row is in the table, and null for one that is yet to be written.
VERSIONS = CHANGES | {
    "number": pl.Int64,
    "place": pl.String,
    "state": pl.String,
    "categories": NAMES,
    "decided_by": pl.String,
    "probability": pl.Float64,
}

IS_LIVE = pl.col("state") == "live"
TRAINS = IS_LIVE & pl.col("decided_by").is_in(["feed", "person"])
_IS_EXAMPLE = pl.col("id").is_null()


def from_changes(changes: Sequence[ProductChange]) -> pl.DataFrame:
    """As versions that are yet to be written."""
    columns = dict(zip(CHANGES, zip(*changes, strict=True), strict=False))
    # Polars reads a list from JSON many times sooner than from Python's objects.
    texts = {names: msgspec.json.encode(names).decode() for names in set(columns.get("feed", ()))}
    columns["feed"] = tuple(map(texts.get, columns.get("feed", ())))
    given = pl.DataFrame({name: columns.get(name, ()) for name in CHANGES}, as_json(CHANGES))
    return with_lists(pl.concat([pl.DataFrame(schema=as_json(VERSIONS)), given], how="diagonal"))


def as_json(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema with text in place of each list. `with_lists` decodes such columns."""
    return {name: pl.String if kind == NAMES else kind for name, kind in schema.items()}


def with_lists(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("^(feed|categories|person)$").str.json_decode(NAMES))


def latest(versions: pl.DataFrame) -> pl.DataFrame:
    """Each partition's last version of each id, and every plain example."""
    is_last = pl.struct("id", "source_id", "partition").is_last_distinct()
    is_kept = pl.when(_IS_EXAMPLE).then(pl.col("feed").list.len() > 0).otherwise(is_last)
    return versions.sort("offset", maintain_order=True).filter(is_kept)


def ranked(versions: pl.DataFrame, repeats: pl.DataFrame) -> pl.DataFrame:
    """Adds `wins`. A version ranks as the last file to deliver it, which `repeats` gives."""
    repeats = repeats.select("number", last_time="time_us", last_source="source_id")
    order = [pl.coalesce("last_time", "time_us"), pl.coalesce("last_source", "source_id")]
    return (
        versions.join(repeats, on="number", how="left", maintain_order="left")
        .sort(*order, "partition", pl.col("last_source").is_null(), maintain_order=True)
        .with_columns(wins=_IS_EXAMPLE | pl.col("id").is_last_distinct())
        .drop("last_time", "last_source")
    )


def decided(versions: pl.DataFrame, old: pl.DataFrame, edits: pl.DataFrame) -> pl.DataFrame:
    """Gives ranked versions their state and categories.

    A person comes first, then the feed, then what the model decided for the same title.
    """
    placed = (
        old.lazy()
        .filter(IS_LIVE, pl.col("decided_by") == "model")
        .select("id", "title", model="categories", model_probability="probability")
    )
    holds = pl.col("wins") & pl.col("feed").is_not_null()
    by = pl.col("decided_by")
    return (
        versions.lazy()
        .join(edits.lazy().with_columns(edited=True), on="id", how="left", maintain_order="left")
        .join(placed, on=["id", "title"], how="left", maintain_order="left")
        .with_columns(
            state=pl.when(~pl.col("wins"))
            .then(pl.lit("outranked"))
            .when(~holds | (pl.col("edited") & pl.col("person").is_null()))
            .then(pl.lit("deleted"))
            .otherwise(pl.lit("live")),
            decided_by=pl.when(holds & pl.col("person").is_not_null())
            .then(pl.lit("person"))
            .when(pl.col("feed").list.len() > 0)
            .then(pl.lit("feed"))
            .when(holds & pl.col("model").is_not_null())
            .then(pl.lit("model")),
        )
        .with_columns(
            categories=pl.when(by == "person")
            .then("person")
            .when(by == "model")
            .then("model")
            .otherwise("feed"),
            probability=pl.when(by == "model").then("model_probability"),
        )
        .select(*VERSIONS)
        .collect()
    )


def label_changes(signed: pl.DataFrame) -> pl.DataFrame:
    """A row for each `category` that a product enters or leaves, with its text and `sign`."""
    labels = (
        signed.lazy()
        .filter(TRAINS)
        .select("id", "title", "description", "sign", category="categories")
    )
    # A label that goes and comes back, as when only a price has changed, is no change.
    changes = _IS_EXAMPLE | pl.struct(pl.exclude("sign")).is_unique()
    return labels.explode("category").filter(changes).collect()


def new_decisions(gone: pl.DataFrame, added: pl.DataFrame) -> pl.Series:
    """The ids where a decision of a person or the model begins or ends."""
    is_decision = IS_LIVE & pl.col("decided_by").is_in(["person", "model"])
    both = pl.concat([gone.filter(is_decision), added.filter(is_decision)])
    alone = pl.struct("id", "title", "decided_by").is_unique()
    return both.filter(alone)["id"].unique(maintain_order=True)
