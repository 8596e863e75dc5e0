"""The format of a segment: ledger rows of one source and one shard of users, by column. No I/O.

Rows are grouped by user, and keep their order within a user. Three dictionaries hold one entry a
line: the users, the items, and the distinct traits, which are the other columns as a JSON list.
In an id, a line feed is written `\\n` and a backslash `\\b`. An empty line is an erased entry.

Each other column is little-endian numbers, all as wide as the largest needs. `user_ends` has the
place after each user's last row. Codes count a dictionary's lines from 1, and an erased row has
code 0. Times count `time_step_us` from `first_time_us`, and `item_times` has each item's latest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.arrays import Integers, Octets
from streamer.clicks.ledger.grouping import ByUser, by_user, categorical, coded

# A prime, so that similar ids spread evenly. It is part of the format.
SHARDS = 61
# Beside the values of Kind: the sum of a user's rows with one item that are past their retention.
EXPIRED_KIND = 4

TRAITS = pl.Schema(
    {
        "kind": pl.Int8(),
        "timed": pl.Boolean(),
        "events": pl.Int64(),
        "positives": pl.Int64(),
        "weight": pl.Float32(),
        "context": pl.String(),
    }
)
# The columns of a ledger row.
ROW = pl.Schema(
    {"source_id": pl.Int32, "user_id": pl.String, "item_id": pl.String, "time_us": pl.Int64}
    | TRAITS
)

_ESCAPES = {"\\": "\\b", "\n": "\\n"}
_HASHED_AT_ONCE = 50_000
_SAMPLED_TIMES = 100


class Segment(NamedTuple):
    """A row of the table `ledger_segments`."""

    position: int
    first_time_us: int
    last_time_us: int
    time_step_us: int
    source_id: int
    shard: int
    size: int
    user_count: int
    item_count: int
    expired: bool
    erased: bool
    user_ids: bytes
    item_ids: bytes
    traits: bytes
    user_ends: bytes
    item_times: bytes
    item_codes: bytes
    trait_codes: bytes
    times: bytes


@dataclass
class CodedRows:
    """Rows as places in three lists, in which an entry may be repeated or unused."""

    user_ids: pl.Series
    item_ids: pl.Series
    traits: pl.DataFrame
    source_id: NDArray[np.int32]
    user: Integers
    item: Integers
    trait: Integers
    time_us: Integers

    def frame(self) -> pl.DataFrame:
        ids = {"user_id": self.user_ids[self.user], "item_id": self.item_ids[self.item]}
        own = pl.DataFrame({"source_id": self.source_id, **ids, "time_us": self.time_us})
        return own.hstack(self.traits[self.trait])


def pack(rows: pl.DataFrame, position: int, users: ByUser | None = None) -> Iterator[Segment]:
    """A segment for each shard of rows from one source, which are all expired totals or none."""
    if rows.is_empty():
        return
    rows = categorical(rows)
    users = users or by_user(rows["user_id"])
    user_lines = _lines(users.ids)
    item, item_ids = coded(rows["item_id"])
    item_lines = _lines(item_ids)
    trait, trait_lines = _trait_dictionary(rows.select(*TRAITS))
    time_us = rows["time_us"].to_numpy()
    source_id, expired = rows["source_id"][0], rows["kind"][0] == EXPIRED_KIND
    user_shards = np.concatenate(
        [shards(part.to_series()) for part in user_lines.to_frame().iter_slices(_HASHED_AT_ONCE)]
    )
    in_shards = np.argsort(user_shards, kind="stable")
    bounds = np.bincount(user_shards).cumsum()
    for number, members in enumerate(np.split(in_shards, bounds[:-1])):
        if not len(members):
            continue
        order, user_ends = users.rows_of(members)
        items, item_codes = _recoded(item.take(order), len(item_lines))
        traits, trait_codes = _recoded(trait.take(order), len(trait_lines))
        times = time_us.take(order)
        first_us, last_us = int(times.min()), int(times.max())
        times, step_us = _in_steps(times - first_us)
        item_times = np.zeros(len(items) + 1, np.int64)
        np.maximum.at(item_times, item_codes, times)
        yield Segment(
            *(position, first_us, last_us, step_us, source_id, number),
            *(len(order), len(members), len(items), expired, False),
            user_ids=_joined(user_lines[members]),
            item_ids=_joined(item_lines[items]),
            traits=_joined(trait_lines[traits]),
            user_ends=_narrow(user_ends),
            item_times=_narrow(item_times[1:]),
            item_codes=_narrow(item_codes),
            trait_codes=_narrow(trait_codes),
            times=_narrow(times),
        )


def unpack(segments: Sequence[Segment]) -> CodedRows:
    """The rows of these segments in turn, without the erased ones."""
    size = sum(segment.size for segment in segments)
    user, item, trait, time_us = np.empty((4, size), np.int64)
    start = users = items = 0
    trait_places: dict[bytes, int] = {}
    for s in segments:
        part = slice(start, start := start + s.size)
        sizes = np.diff(_widen(s.user_ends, s.user_count), prepend=0)
        user[part] = np.repeat(np.arange(users, users := users + s.user_count), sizes)
        np.add(_widen(s.item_codes, s.size), items - 1, out=item[part])
        items += s.item_count
        own = [trait_places.setdefault(line, len(trait_places)) for line in s.traits.split(b"\n")]
        np.take([-1, *own], _widen(s.trait_codes, s.size), out=trait[part])
        np.add(_widen(s.times, s.size) * s.time_step_us, s.first_time_us, out=time_us[part])
    source_ids = np.array([s.source_id for s in segments], np.int32)
    kept = trait >= 0 if any(s.erased for s in segments) else slice(None)
    return CodedRows(
        _ids([s.user_ids for s in segments]),
        _ids([s.item_ids for s in segments]),
        pl.DataFrame(list(map(msgspec.json.decode, trait_places)), TRAITS, orient="row"),
        np.repeat(source_ids, [s.size for s in segments])[kept],
        *(column[kept] for column in (user, item, trait, time_us)),
    )


def shards(lines: pl.Series) -> Octets:
    """As streamer_data.shard: the sum of each byte times its place to the fourth power."""
    sizes = lines.str.len_bytes().to_numpy().astype(np.int32)
    starts = sizes.cumsum(dtype=np.int32) - sizes
    octets = np.frombuffer(lines.str.join().item().encode(), np.uint8)
    weights = (np.arange(1, sizes.max() + 1) ** 4 % SHARDS).astype(np.int32)
    terms = weights.take(np.arange(len(octets), dtype=np.int32) - starts.repeat(sizes)) * octets
    return (np.add.reduceat(terms, starts) % SHARDS).astype(np.uint8)


def _lines(ids: pl.Series) -> pl.Series:
    return ids.str.replace_many(_ESCAPES) if ids.str.contains_any([*_ESCAPES]).any() else ids


def _joined(lines: pl.Series) -> bytes:
    text: str = lines.str.join("\n").item()
    return text.encode()


def _trait_dictionary(traits: pl.DataFrame) -> tuple[NDArray[Any], pl.Series]:
    """Each row's place among the distinct traits, and their lines."""
    # The kind usually decides all else, and checking that is far quicker than grouping.
    kind = traits["kind"].to_numpy()
    firsts = [int(np.argmax(kind == value)) for value in range(kind.max() + 1)]
    places: NDArray[Any] = kind
    varied = [column for column in traits if not column.eq_missing(column[0]).all()]
    if not all(
        column.dtype != pl.String and np.array_equal((of := column.to_numpy())[firsts][kind], of)
        for column in varied
    ):
        first = pl.first("index").over([column.name for column in varied])
        rows, codes = _recoded(traits.with_row_index().select(first)[:, 0].to_numpy(), len(traits))
        firsts, places = rows.tolist(), codes - 1
    lines = list(map(msgspec.json.encode, traits[firsts].rows()))
    return places, pl.Series(lines).cast(pl.String)


def _ids(dictionaries: list[bytes]) -> pl.Series:
    text = b"\n".join(dictionaries)
    ids: pl.Series = pl.Series([text]).cast(pl.String).str.split("\n")[0]
    return ids.str.replace_many([*_ESCAPES.values()], [*_ESCAPES]) if b"\\" in text else ids


def _recoded(codes: NDArray[Any], count: int) -> tuple[Integers, Integers]:
    """The codes below `count` that occur, and each one's place among those, from 1."""
    codes = codes.astype(np.intp)
    occurs = np.zeros(count, bool)
    occurs[codes] = True
    present = np.flatnonzero(occurs)
    places = np.empty(count, np.int64)
    places[present] = np.arange(1, len(present) + 1)
    return present, places.take(codes)


def _in_steps(spans_us: Integers) -> tuple[Integers, int]:
    """The spans in the coarsest of seconds, milliseconds and microseconds that is exact."""
    for step_us in 1_000_000, 1000:
        if not (spans_us[:_SAMPLED_TIMES] % step_us).any():
            steps = spans_us // step_us
            if np.array_equal(steps * step_us, spans_us):
                return steps, step_us
    return spans_us, 1


def _narrow(numbers: Integers) -> bytes:
    width = max(1, (int(numbers.max()).bit_length() + 7) // 8)
    if width.bit_count() == 1:
        return numbers.astype(f"<u{width}").tobytes()
    octets = np.ascontiguousarray(numbers, "<i8").view(np.uint8).reshape(-1, 8)
    return np.stack([octets[:, place] for place in range(width)], axis=1).tobytes()


def _widen(numbers: bytes, count: int) -> Integers:
    width = len(numbers) // count
    overlapping: Integers = np.ndarray(count, "<i8", numbers + bytes(8), strides=width)
    return overlapping & (1 << min(8 * width, 63)) - 1
