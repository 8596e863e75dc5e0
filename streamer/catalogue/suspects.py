"""Looks for misfiled products, and keeps the table that `review_queue` reads."""

from typing import NamedTuple

import polars as pl

from streamer.catalogue.classifier import ClassifierState
from streamer.catalogue.model.fitting import TunedModel
from streamer.catalogue.model.folds import ProductSample
from streamer.catalogue.sample import read_sample
from streamer.database.bulk import copy_in, literal
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

_HASHES = 1 << 31


class Checked(NamedTuple):
    """The suspects among the products whose titles' hashes are from `start` up to `end`."""

    start: int
    end: int
    rows: pl.DataFrame


def next_sample(
    connection: Connection, state: ClassifierState, first: ProductSample
) -> tuple[int, ProductSample] | None:
    """Part of what `first` leaves out, from where the last cycle stopped, with its start."""
    if not (state.tunable and 0 < len(first.labels) < state.products):
        return None
    start = max(SQL.next_hash(connection).scalar_one(), _end(first))
    return start, read_sample(connection, state, start)


def check(model: TunedModel, other: tuple[int, ProductSample] | None) -> list[Checked]:
    if other is None:
        return [Checked(0, _HASHES, model.suspects())]
    start, sample = other
    return [
        Checked(0, _end(model.sample), model.suspects()),
        Checked(start, _end(sample), model.suspects(sample)),
    ]


def store(connection: Connection, checked: list[Checked]) -> None:
    for start, end, rows in checked:
        ids = rows["product_id"].to_list() if rows.height else []
        SQL.remove(connection, start=start, end=end, ids=ids, next=end % _HASHES)
        if ids:
            rows = rows.with_columns(suggestions=literal(pl.col("suggestions"), of_text=True))
            copy_in(connection, "streamer_data.suspect_labels", rows)


def _end(sample: ProductSample) -> int:
    return int(sample.hashes.max()) + 1 if len(sample.hashes) else _HASHES
