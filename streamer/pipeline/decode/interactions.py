"""Interactions, from the columns of their fields. A record counts whole or is rejected whole."""

from functools import partial
from typing import NamedTuple, cast

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.topics import OUTCOMES, Topic
from streamer.pipeline.decode import columns
from streamer.pipeline.decode.documents import FieldColumns, Parser
from streamer.pipeline.decode.lists import DocumentEvents
from streamer.pipeline.decode.mapping import DELETION_MARKS, FieldMapping
from streamer.pipeline.decode.outcomes import FILTERED, Outcomes
from streamer.pipeline.decode.times import DAY_COUNT, DAY_COUNTS_US
from streamer.pipeline.decode.values import as_context, as_id, as_optional_id
from streamer.records import INTERACTIONS, Decoded, Kind, Records, Rejection

# Slices of these take no memory of their own.
_NULLS = INTERACTIONS.to_frame().clear(1 << 17)


class _Problems(NamedTuple):
    """What is wrong with some rows of a column of this length, and how to name its field."""

    by_row: dict[int, str]
    length: int
    field: str | None = None


class Interactions:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._mapping = FieldMapping(topic)
        self._outcomes = Outcomes(topic, self._mapping)
        self.paths = self._mapping.value_paths

    def decode(self, records: Records, table: FieldColumns, parser: Parser) -> Decoded:
        events = self._mapping.complete(table, records, parser)
        codes = self._codes(table, events)
        # A later problem replaces an earlier one as the event's reason.
        problems = [_Problems(self._outcomes.problems(codes), len(codes))]
        codes = events.spread(codes)
        rows = np.arange(table.size, dtype=np.uint32) if table.records is None else table.records
        rows = events.spread(rows)
        found = {"row": pl.Series("row", rows.astype(np.uint32, copy=False))}
        if self._topic.context:
            found["context"] = self._context(table, events, problems).alias("context")
        for name, field in ("event_id", "id"), ("time_us", "time"), ("item",) * 2, ("user",) * 2:
            if converted := self._convert(table, events, field):
                column, by_row = converted
                found[name] = events.spread_series(column).alias(name)
                problems += [_Problems(by_row, len(column), field)] if by_row else []
        if "time_us" in found:
            problems.append(self._day_counts(records, rows, found["time_us"]))
        if events.problems:
            problems.append(_Problems(events.problems, table.size, "each"))
        found |= {one.name: one for one in self._outcomes.columns(codes, "event_id" in found)}
        frame = pl.DataFrame(
            [found[name] if name in found else _nulls(name, events.size) for name in INTERACTIONS]
        )
        decoded = Decoded(frame)

        filtered = self._filtered(table, events, codes, frame)
        kept = None
        if table.faults or any(one.by_row for one in problems):
            decoded.rejections = self._rejections(frame, table, events, filtered, problems)
            kept = ~np.isin(rows, [rejection.row for rejection in decoded.rejections])
        if kept is not None or np.count_nonzero(filtered):
            counted = ~filtered if kept is None else kept & ~filtered
            kept_documents = table.size if kept is None else events.count_documents(kept)
            decoded.filtered = kept_documents - events.count_documents(counted)
            decoded.interactions = frame[np.flatnonzero(counted)]
        return decoded

    def _codes(self, table: FieldColumns, events: DocumentEvents) -> NDArray[np.uint32]:
        fields = {n: found for n in OUTCOMES if (found := self._mapping.column(table, events, n))}
        if events.documents is not None and len(set(map(len, fields.values()))) > 1:
            fields = {name: events.spread_column(values) for name, values in fields.items()}
        return self._outcomes.codes(fields, table.size)

    def _convert(
        self, table: FieldColumns, events: DocumentEvents, field: str
    ) -> columns.Converted | None:
        values = self._mapping.column(table, events, field)
        if field in ("user", "item"):
            return columns.ids(values or [None] * table.size, as_id)
        if values is None:
            return None
        if field == "time":
            return columns.times_us(values, self._topic.time_format, self._topic.date_order)
        return columns.ids(values, as_optional_id)

    def _day_counts(
        self, records: Records, rows: NDArray[np.integer], times: pl.Series
    ) -> _Problems:
        """Other producers may really count seconds from 0, so only Debezium's are refused."""
        found = _Problems({}, len(times), "time")
        if cast(int, times.min() or 0) < DAY_COUNTS_US.stop:
            for event in times.is_between(DAY_COUNTS_US[0], DAY_COUNTS_US[-1]).arg_true():
                if self._mapping.is_debezium(records, int(rows[event])):
                    found.by_row[event] = DAY_COUNT
        return found

    def _context(
        self, table: FieldColumns, events: DocumentEvents, problems: list[_Problems]
    ) -> pl.Series:
        members: dict[str, pl.Series] = {}
        for name in sorted(self._topic.context):
            field = f"context.{name}"
            if values := self._mapping.column(table, events, field):
                column, by_row = columns.texts(values, partial(_json_member, name))
                problems.append(_Problems(by_row, len(column), field))
                members[str(len(members))] = events.spread_series(column)
        if not members:
            return _nulls("context", events.size)
        joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True).replace("", None)
        return pl.DataFrame(members).select("{" + joined + "}").to_series()

    def _filtered(
        self,
        table: FieldColumns,
        events: DocumentEvents,
        codes: NDArray[np.uint32],
        frame: pl.DataFrame,
    ) -> NDArray[np.bool_]:
        filtered: NDArray[np.bool_] = codes == FILTERED
        if self._topic.where:
            filtered |= self._mapping.filtered(table, events)
        if not DELETION_MARKS.keys().isdisjoint(table.columns):
            filtered |= events.spread(self._mapping.deleted(table))
        if events.empty:
            filtered |= self._shows_nothing(table, events, frame)
        return filtered

    def _shows_nothing(
        self, table: FieldColumns, events: DocumentEvents, frame: pl.DataFrame
    ) -> NDArray[np.bool_]:
        """An empty list is no fault, unless a click or other interest thereby has no item."""
        empty = np.zeros(table.size, bool)
        empty[events.empty] = True
        items = events.spread_column(
            self._mapping.column(table, events, "item") or [None] * table.size
        )
        rows = np.flatnonzero(events.spread(empty) & (frame["kind"].to_numpy() < Kind.CLICK))
        nothing = np.zeros(events.size, bool)
        nothing[rows] = [items[row] in (None, "", ()) for row in rows.tolist()]
        return nothing

    def _rejections(
        self,
        frame: pl.DataFrame,
        table: FieldColumns,
        events: DocumentEvents,
        filtered: NDArray[np.bool_],
        problems: list[_Problems],
    ) -> list[Rejection]:
        """Each record that has a bad event, with the reason and the user of its first."""
        reasons = np.full(events.size, None)
        for one in problems:
            self._give_reasons(reasons, events, one)
        # A filter hides no unreadable record.
        reasons[filtered] = None
        self._give_reasons(reasons, events, _Problems(table.faults, table.size))
        bad = np.flatnonzero(reasons)
        rows, firsts = np.unique(frame["row"].to_numpy()[bad], return_index=True)
        users = frame["user"][bad[firsts]].to_list()
        return list(map(Rejection, rows.tolist(), reasons[bad[firsts]], users))

    def _give_reasons(
        self, reasons: NDArray[np.object_], events: DocumentEvents, found: _Problems
    ) -> None:
        if not found.by_row:
            return
        label = f"{self._mapping.label(found.field)} " if found.field else ""
        texts = {problem: label + problem for problem in set(found.by_row.values())}
        given, has_one = np.full(found.length, None), np.zeros(found.length, bool)
        given[list(found.by_row)] = np.array([texts[p] for p in found.by_row.values()], object)
        has_one[list(found.by_row)] = True
        np.copyto(reasons, events.spread(given), where=events.spread(has_one))


def _nulls(name: str, size: int) -> pl.Series:
    column = _NULLS.get_column(name)
    return column.slice(0, size) if size <= len(column) else column.clear(size)


def _json_member(name: str, value: object) -> str | None:
    text = as_context(value)
    return None if text is None else msgspec.json.encode({name: text})[1:-1].decode()
