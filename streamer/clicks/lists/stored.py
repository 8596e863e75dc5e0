"""Fitted models as rows of the three tables of lists, a part at a time. No I/O."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from streamer.arrays import Floats
from streamer.clicks.lists.model import ranking
from streamer.clicks.lists.model.ranking import Lists, in_parts
from streamer.clicks.lists.model.registry import POPULAR, RECENT
from streamer.clicks.lists.model.training import Models
from streamer.clicks.lists.snapshot import Snapshot
from streamer.database.bulk import literal, quoted

# The others are served from the lists of their last items, as new users are.
_MOST_USERS = 200_000
_COMMON_LENGTH = 1000
_CATEGORY_LENGTH = 500
_UNCERTAIN_LENGTH = 200
# As in ranking.py: the top of a list is open to items that cannot be served now.
_COMMON_PLACES_FOR_ANY = 50


class StoredLists:
    def __init__(self, snapshot: Snapshot, models: Models) -> None:
        self._snapshot, self._models = snapshot, models
        self._eligible = snapshot.items["eligible"].to_numpy()
        self._elements = snapshot.items.select(quoted(pl.col("item_id"))).to_series()
        # In the ledger's weights, so that SQL can add the positives that come later.
        self._items = snapshot.items.with_columns(
            pl.Series(model, models.popularity(model) * snapshot.usual_weight, pl.Float32)
            for model in (POPULAR, RECENT)
        )

    def of_items(self, weights: Mapping[str, Floats]) -> Iterator[pl.DataFrame]:
        for items in in_parts(np.flatnonzero(self._models.fit.item_users)):
            lists = ranking.item_lists(self._models, weights, items, self._eligible)
            own = self._items[items].select(
                "item_id", "positives", popularity=literal(pl.concat_list(POPULAR, RECENT))
            )
            yield own.hstack(self._as_arrays(lists))

    def of_users(self, model: str) -> Iterator[pl.DataFrame]:
        """For the users who were active last, if an item's own list does not say it all."""
        histories, users = self._models.fit.histories, self._snapshot.users
        likes = np.bincount(histories.user, histories.weight > 0, histories.users)
        latest = users["last_time_us"].arg_sort(descending=True).to_numpy().astype(np.int64)
        latest = latest[((histories.lengths > 1) | (likes == 0))[latest]]
        for part in in_parts(np.sort(latest[:_MOST_USERS])):
            found = self._models.finder.find(histories.of_users(part))
            weights = self._models.tuning.weights[model]
            lists = ranking.personal_lists(found, weights, ranking.LENGTH, self._eligible)
            yield users[part].hstack(self._as_arrays(lists))

    def common(self) -> Iterator[pl.DataFrame]:
        snapshot = self._snapshot
        unseen = snapshot.products.join(self._items, on="item_id", how="anti").unique("item_id")
        items = pl.concat([self._items, unseen.drop("category")], how="diagonal")
        # An item's score here is minus its events. Those with equally few take turns by chance.
        seen = pl.sum_horizontal("events", "positives", POPULAR)
        items = items.with_columns(uncertain=-seen - np.random.default_rng().random(len(items)))
        members = _members(snapshot.products, snapshot.category_separator).join(items, on="item_id")
        members = pl.concat([items.with_columns(category=pl.lit("")), members], how="diagonal")
        length = pl.when(category="").then(_COMMON_LENGTH).otherwise(_CATEGORY_LENGTH)
        place = pl.int_range(pl.len()).over("category")
        for name in POPULAR, RECENT, "uncertain":
            yield (
                members.select("category", "item_id", "eligible", scores=name)
                .drop_nulls("scores")
                .sort("scores", descending=True, maintain_order=True)
                .filter(pl.col("eligible") | (place < _COMMON_PLACES_FOR_ANY))
                .filter(place < (_UNCERTAIN_LENGTH if name == "uncertain" else length))
                .with_columns(item_ids=quoted(pl.col("item_id")))
                .group_by("category")
                .agg("item_ids", "scores")
                .with_columns(
                    item_ids=literal(pl.col("item_ids")),
                    scores=literal(pl.col("scores")),
                    name=pl.lit(name),
                )
            )

    def _as_arrays(self, lists: Lists) -> pl.DataFrame:
        """Several columns of scores become the rows of a two-dimensional array."""
        scores = pl.DataFrame({str(n): row for n, row in enumerate(np.atleast_2d(lists.scores.T))})
        entries = scores.with_columns(item_ids=self._elements[lists.item], owner=lists.owner)
        grouped = entries.group_by("owner", maintain_order=True).agg(pl.all())
        rows = [literal(pl.col(name)).alias(name) for name in scores.columns]
        grouped = grouped.select(
            "owner",
            item_ids=literal(pl.col("item_ids")),
            scores=literal(pl.concat_list(rows)) if len(rows) > 1 else rows[0],
        )
        owners = pl.DataFrame({"owner": np.arange(len(lists.sizes))})
        return (
            owners.join(grouped, "owner", "left", maintain_order="left")
            .drop("owner")
            .fill_null("{}")
        )


def _members(products: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Each product under its categories, and under every category above those."""
    levels = pl.col("own").str.split(separator)
    above = (
        products.select(own=pl.col("category").drop_nulls().unique())
        .with_columns(depth=pl.int_ranges(1, levels.list.len() + 1))
        .explode("depth")
        .select("own", category=levels.list.head(pl.col("depth")).list.join(separator))
        .filter(pl.col("category") != "")
    )
    return products.select("item_id", own="category").join(above, on="own").drop("own").unique()
