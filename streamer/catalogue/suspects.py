"""Looks for misfiled products, and keeps the table that `review_queue` reads."""

from typing import NamedTuple

import polars as pl

from streamer.catalogue.classifier import ClassifierState
from streamer.catalogue.model.fitting import TunedModel
from streamer.catalogue.model.folds import Sample
from streamer.catalogue.sample import read_sample
from streamer.database.bulk import copy_in, literal
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# How many samples of a large catalogue one cycle checks, besides the one that it tunes on.
_MORE_SAMPLES = 3
_HASHES = 1 << 31


class Checked(NamedTuple):
    """The suspects among the products whose titles' hashes are from `start` up to `end`."""

    start: int
    end: int
    rows: pl.DataFrame


def more_samples(
    connection: Connection, state: ClassifierState, first: Sample
) -> list[tuple[int, Sample]]:
    """What `first` leaves out, from where the last cycle stopped, each with its start."""
    samples: list[tuple[int, Sample]] = []
    if state.tunable and 0 < len(first.labels) < state.products:
        start = max(SQL.next_hash(connection).scalar_one(), _end(first))
        while start < _HASHES and len(samples) < _MORE_SAMPLES:
            samples.append((start, read_sample(connection, state, start)))
            start = _end(samples[-1][1])
    return samples


def check(model: TunedModel, more: list[tuple[int, Sample]]) -> list[Checked]:
    own = Checked(0, _end(model.sample) if more else _HASHES, model.suspects())
    return [own, *(Checked(start, _end(sample), model.suspects(sample)) for start, sample in more)]


def store(connection: Connection, checked: list[Checked]) -> None:
    for start, end, rows in checked:
        ids = rows["product_id"].to_list() if rows.height else []
        SQL.remove(connection, start=start, end=end, ids=ids, next=end % _HASHES)
        if ids:
            rows = rows.with_columns(suggestions=literal(pl.col("suggestions"), of_text=True))
            copy_in(connection, "streamer_data.suspect_labels", rows)


def _end(sample: Sample) -> int:
    return int(sample.hashes.max()) + 1 if len(sample.hashes) else _HASHES
