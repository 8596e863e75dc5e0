"""Answers a question about the title of each row of a file. It stores nothing."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from streamer.config.paths import FieldPath
from streamer.pipeline.decode.documents import BadValueError, Unusable
from streamer.pipeline.decode.html import plain_text
from streamer.pipeline.decode.values import as_description, as_text
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.options import Chunk, FileOptions
from streamer.pipeline.files.reading.table import Table, cells_at
from streamer.pipeline.suggestion.columns import choose_columns
from streamer.pipeline.suggestion.names import NAMES
from streamer.pipeline.suggestion.sample import Column, Sample
from streamer.records import MAX_PRODUCT_TEXT_BYTES

_PAGE_ROWS = 500
_EVERY_COLUMN = "all"


@dataclass
class LabelReport:
    labelled: int = 0
    # By reason: how many rows got no answer, and the line of the first.
    skipped: dict[str, tuple[int, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Question:
    # From a page's `title` and `description` to its answers, best first, each with the page's
    # `row`. The title is null where it is not usable.
    ask: Callable[[pl.DataFrame], pl.DataFrame]
    # How many answers a row shows.
    top: int
    reads_description: bool = False


def label_file(
    path: Path,
    options: FileOptions,
    question: Question,
    keep: Sequence[str],
    report: LabelReport,
    on_progress: Callable[[float], None],
) -> Iterator[pl.DataFrame]:
    """One row for each of the file's, in order: `id` if it has one, `title`, the columns to `keep`,
    then the answers, as in `category_1`, `probability_1`, `category_2`.
    """
    wanted = ["id", "title", *["description"] * question.reads_description]
    with open_data_file(path, options) as file:
        source = Table(file, NAMES["products"], options.columns, needed=1)
        sample = Sample(source.documents, source.columns)
        known = {name: NAMES["products"][name] for name in wanted}
        fields = choose_columns(sample, known, ["title"], options.columns).fields
        report.notes += [
            f"{name.capitalize()}s: {sample.describe(fields[name][0])}."
            for name in fields
            if name != "id"
        ] + source.rows.notes
        kept = _kept(sample, keep, fields)
        keys = {str(column.path[0]) for some in (*fields.values(), kept) for column in some}
        done = 0.0
        for chunk in source.chunks(keys):
            cells = {name: _first_filled(chunk, columns) for name, columns in fields.items()}
            texts = _texts(chunk, cells, report)
            cells.pop("description", None)
            for column in kept:
                cells[_free_name(column.label, cells)] = cells_at(chunk, column.path)
            shown = pl.DataFrame({name: list(map(_shown, cells[name])) for name in cells})
            begun = done
            for start in range(0, texts.height, _PAGE_ROWS):
                found = question.ask(texts.slice(start, _PAGE_ROWS))
                page = shown.slice(start, _PAGE_ROWS).cast(pl.String)
                yield _side_by_side(page, found, question.top)
                done = begun + (chunk.progress - begun) * (start + page.height) / texts.height
                on_progress(done)


def _kept(sample: Sample, keep: Sequence[str], fields: dict[str, list[Column]]) -> list[Column]:
    """The named columns, but for the id and the title, which are shown anyway."""
    # A record's nested values come with the field that holds them.
    every = [column for column in sample.columns if len(column.path) == 1]
    kept: dict[FieldPath, Column] = {}
    for text in keep:
        is_every = text == _EVERY_COLUMN and text not in sample.names
        kept |= {c.path: c for c in (every if is_every else sample.named("keep", text))}
    shown = [fields.get("id"), fields["title"]]
    return [column for column in kept.values() if [column] not in shown]


def _free_name(name: str, taken: dict[str, list[object]] | list[str]) -> str:
    return _free_name(f"input_{name}", taken) if name in taken else name


def _first_filled(chunk: Chunk, columns: list[Column]) -> list[object]:
    return [
        next((value for value in values if value not in (None, "")), None)
        for values in zip(*(cells_at(chunk, column.path) for column in columns), strict=True)
    ]


def _texts(chunk: Chunk, cells: dict[str, list[object]], report: LabelReport) -> pl.DataFrame:
    """Each row's `title` and `description` as plain text."""
    descriptions = cells.get("description") or [None] * len(chunk.lines)
    rows: list[tuple[str | None, str]] = []
    for row, (title, description) in enumerate(zip(cells["title"], descriptions, strict=True)):
        try:
            if row in chunk.faults:
                raise BadValueError(chunk.faults[row].reason)
            text = _plain("title", as_text, title)
            if not text.strip():
                raise BadValueError("the title is empty")
            parts = tuple(description) if isinstance(description, list) else description
            rows.append((text, _plain("description", as_description, parts)))
            report.labelled += 1
        except BadValueError as error:
            rows.append((None, ""))
            count, first_line = report.skipped.get(str(error), (0, int(chunk.lines[row])))
            report.skipped[str(error)] = count + 1, first_line
    return pl.DataFrame(rows, dict.fromkeys(["title", "description"], pl.String), orient="row")


def _plain(name: str, read: Callable[[object], str], value: object) -> str:
    try:
        text = plain_text(read(value))
    except BadValueError as error:
        raise BadValueError(f"the {name} {error}") from None
    if len(text.encode()) > MAX_PRODUCT_TEXT_BYTES:
        raise BadValueError(f"the {name} is over the limit of {MAX_PRODUCT_TEXT_BYTES >> 10} KiB")
    return text


def _shown(value: object) -> str | None:
    if value is None or isinstance(value, Unusable):
        return None
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    try:
        return as_text(value)
    except BadValueError:
        return str(value)


def _side_by_side(page: pl.DataFrame, found: pl.DataFrame, top: int) -> pl.DataFrame:
    ranked = found.with_columns(pl.col(pl.Float64).round(6)).group_by("row").agg(pl.all())
    rows = pl.DataFrame({"row": range(page.height)}, {"row": found.schema["row"]})
    answers = rows.join(ranked, on="row", how="left", maintain_order="left").select(
        pl.col(name).list.get(rank, null_on_oob=True).alias(f"{name}_{rank + 1}")
        for rank in range(top)
        for name in ranked.columns[1:]
    )
    for name in set(page.columns) & set(answers.columns):
        page = page.rename({name: _free_name(name, page.columns + answers.columns)})
    return page.hstack(answers)
