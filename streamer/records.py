"""What passes between a source, the decoder and the store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

MAX_RECORD_BYTES = 1 << 20
MAX_NESTING = 64
MAX_ID_BYTES = 512
MAX_LIST_ELEMENTS = 1000
MAX_RECORD_EVENTS = 20_000
MAX_CONTEXT_BYTES = 256
MAX_PRODUCT_TEXT_BYTES = 64 << 10
MAX_PRODUCT_CATEGORIES = 100
# Joins the levels of a `category_path` until the stored separator takes its place. No text has it.
NEXT_LEVEL = "\0"
# The weight of a rating that is not positive: the user has had the item, and did not like it.
LOW_RATING_WEIGHT = -1.0
# Beside `clicked`, this word of `type` says that the event was a rating.
RATING_TYPE = "rating"


class Kind(IntEnum):
    """What an interaction is. The ledger stores these numbers."""

    NEGATIVE = 0
    POSITIVE = 1
    # It has no label of its own. A click may give it one later.
    IMPRESSION = 2
    CLICK = 3
    # A word of `weights` that is neither an impression nor a click. The ledger uses 4 itself.
    INTEREST = 5


class Partition(NamedTuple):
    source_id: int
    number: int


@dataclass(eq=False)
class BufferValues(Sequence[bytes | None]):
    """Records' values, where they lie in one buffer. A tombstone has the size -1.

    They become Python objects only if something asks for them.
    """

    data: bytes
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[bytes | None]:
        return iter(self._values)

    def __getitem__(self, rows: Any) -> Any:
        starts, sizes = self.starts[rows], self.sizes[rows]
        if isinstance(starts, np.ndarray):
            return BufferValues(self.data, starts, sizes)
        return None if sizes < 0 else self.data[starts : starts + sizes]

    @cached_property
    def _values(self) -> list[bytes | None]:
        data, places = self.data, zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [None if size < 0 else data[start : start + size] for start, size in places]


@dataclass(slots=True)
class Records:
    """Consecutive records from one partition of a topic, or from a file.

    Counting it moves the stored position from `start` to `next_offset`. It may hold no record,
    since offsets have holes. A record's `row` is its index in `values`.
    """

    source_id: int
    partition: int
    start: int
    next_offset: int
    # Kafka offsets, or line numbers in a file.
    offsets: NDArray[np.int64]
    # None is a tombstone.
    values: Sequence[bytes | None]
    # Kafka timestamps, negative where a record has none. Files have none at all.
    timestamps_ms: NDArray[np.int64] | None = None
    # By row. Functions, because most topics never need them.
    key: Callable[[int], bytes | None] = lambda row: None
    headers: Callable[[int], Mapping[str, bytes | None]] = lambda row: {}
    # Rows that the source itself could not read, with the reason. The decoder rejects them.
    faults: Mapping[int, str] = field(default_factory=dict)
    # The leader epoch of the last batch before `next_offset`. None leaves the stored one as it is.
    leader_epoch: int | None = None

    def piece(self, first: int, end: int) -> "Records":
        """The rows from `first` up to `end`. Counting all pieces in order counts the whole."""
        return replace(
            self,
            start=int(self.offsets[first - 1]) + 1 if first else self.start,
            next_offset=int(self.offsets[end - 1]) + 1
            if end < len(self.values)
            else self.next_offset,
            offsets=self.offsets[first:end],
            values=self.values[first:end],
            timestamps_ms=None if self.timestamps_ms is None else self.timestamps_ms[first:end],
            key=lambda row: self.key(first + row),
            headers=lambda row: self.headers(first + row),
            faults={row - first: why for row, why in self.faults.items() if first <= row < end},
        )


# `time_us` is the event's own time, and `event_id` its own id. Either may be null. `events` and
# `positives` are what it adds to the counts, and `weight` is how much interest it shows. `context`
# is a JSON object of texts, or null. `type_word` tells apart events that share an id, and may be
# null where there is no id or no type. A record with several events has its `row` in each.
INTERACTIONS = pl.Schema(
    {
        "row": pl.UInt32(),
        "user": pl.String(),
        "item": pl.String(),
        "kind": pl.Int8(),
        "time_us": pl.Int64(),
        "event_id": pl.String(),
        "events": pl.Int8(),
        "positives": pl.Int8(),
        "weight": pl.Float32(),
        "context": pl.String(),
        "type_word": pl.String(),
    }
)


class Product(NamedTuple):
    """A product's new state. Without an id it is a plain example."""

    row: int
    id: str | None
    title: str = ""
    description: str = ""
    # An offer has none, and a deletion has None.
    categories: tuple[str, ...] | None = None
    time_us: int | None = None
    available: bool = True
    expires_us: int | None = None
    # A digest of the Kafka key. A deletion that has one may have no id.
    key: bytes | None = None
    # Whether the id was only read from the key, so that the key is the surer guide.
    id_from_key: bool = False


class Rejection(NamedTuple):
    """A record that cannot count. The reason never quotes the record: readers may see it."""

    row: int
    reason: str
    # Lets `forget_user` find the record.
    user: str | None = None


@dataclass(slots=True)
class Decoded:
    """What some records mean, in their order. A rejected record is in no other part."""

    interactions: pl.DataFrame = field(default_factory=INTERACTIONS.to_frame().clone)
    products: list[Product] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    # How many records, or members of a batch, gave nothing to count.
    filtered: int = 0
    kind: Literal["interactions", "products"] = "interactions"


class ProductChange(NamedTuple):
    """A product's new state, with the place and time that decide between two versions."""

    source_id: int
    partition: int
    offset: int
    # The product's own time, else the Kafka timestamp, else the time of loading.
    time_us: int
    id: str | None
    title: str
    description: str
    categories: tuple[str, ...] | None
    available: bool = True
    expires_us: int | None = None
    # As in Product, with the digest in hexadecimal.
    key: str | None = None
    # Whether the time is the product's own.
    timed: bool = False
    id_from_key: bool = False
