"""Which products a snapshot's files name, so that the others can go."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from streamer.pipeline.decode.documents import BadValueError
from streamer.pipeline.decode.values import as_id
from streamer.pipeline.files.events import EventFile, Piece
from streamer.pipeline.files.reading.delimited import TOTALS
from streamer.pipeline.files.reading.options import FIRST_LINE
from streamer.pipeline.files.reading.table import cells_at
from streamer.records import Rejection

_NO_ID = "`id` is missing, and each row of a snapshot needs one"


class SnapshotFile(EventFile):
    """A plain example would count once more with each load, so a row with no id is rejected."""

    def pieces(self, source_id: int = 0, start: int = FIRST_LINE) -> Iterator[Piece]:
        for piece in super().pieces(source_id, start):
            decoded = piece.decoded
            if rows := {product.row for product in decoded.products if product.id is None}:
                decoded.products = [one for one in decoded.products if one.row not in rows]
                decoded.rejections += [Rejection(row, _NO_ID) for row in sorted(rows)]
            yield piece


@dataclass
class Contents:
    # The ids of the good rows, and those that could be read from rejected rows.
    good: list[pl.Series] = field(default_factory=list)
    rejected: set[str] = field(default_factory=set)
    # The ids of the rows with no category.
    offers: set[str | None] = field(default_factory=set)
    # The text of each rejected row whose id could not be read, by its place.
    damaged: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, file: SnapshotFile) -> None:
        for records, decoded, chunk in file.pieces():
            self.good.append(pl.Series([one.id for one in decoded.products], dtype=pl.String))
            self.offers.update(one.id for one in decoded.products if one.categories == ())
            path = file.path("id") if decoded.rejections else None
            cells = cells_at(chunk, path) if path else [None] * len(chunk.lines)
            for row, reason, _ in decoded.rejections:
                line = records.offsets[row]
                with suppress(BadValueError):
                    if row not in records.faults:
                        self.rejected.add(as_id(cells[chunk.lines.searchsorted(line)]))
                        continue
                if reason != TOTALS:
                    text = (records.values[row] or b"").decode(errors="replace")
                    self.damaged[f"line {line} of {name}"] = text

    def cleared(self, ids: pl.Series) -> int:
        """How many of these products have a row with no category."""
        return len(self.offers.intersection(ids)) if self.offers else 0

    def lacking(self, members: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
        """The members that have no good row, each with whether it is `spared`.

        A damaged row spares those whose id or title it holds. If it holds none, it might be any
        product's row: then all are spared, and its place is returned too.
        """
        lacking = members.filter(~pl.col("id").is_in(pl.concat(self.good).implode()))
        mentioned: set[str] = set()
        unknown = None
        if self.damaged and lacking.height:
            texts = pl.Series(self.damaged.values())
            names = pl.concat([members["id"], members["title"]]).unique().implode()
            found = texts.str.extract_many(names, overlapping=True)
            for (place, text), parts in zip(self.damaged.items(), found, strict=True):
                whole = {p for p in set(parts) if re.search(rf"(?<!\w){re.escape(p)}(?!\w)", text)}
                mentioned |= whole
                unknown = unknown or (None if whole else place)
        is_named = pl.col("id").is_in(self.rejected | mentioned) | pl.col("title").is_in(mentioned)
        return lacking.with_columns(spared=is_named | (unknown is not None)), unknown
