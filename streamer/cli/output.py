"""Printing. Whatever came from events stays text: no markup, and no terminal control codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec
import typer
from rich.cells import cell_len

from streamer.errors import InputError

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# One very long value runs over, rather than widening every row.
_WIDEST_PADDING = 80


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.6g}"
        case datetime():
            return value.isoformat(" ", "seconds")
        case bytes() | memoryview():
            value = bytes(value).decode(errors="backslashreplace")
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(value))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    rows = list(rows)
    padded = []
    for index, column in enumerate(columns):
        cells = [as_text(column), *(as_text(row[index]) for row in rows)]
        sizes = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        width = min(max(sizes), _WIDEST_PADDING)
        numeric = any(type(row[index]) in (int, float, Decimal) for row in rows)
        gaps = (" " * (width - size) for size in sizes)
        heading, *body = (
            gap + cell if numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)
        )
        padded.append([heading, "-" * width, *body])
    if title:
        typer.secho(f"\n{as_text(title)}", bold=True)
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)))


def as_objects(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[dict[str, object]]:
    """Rows by column name. A name that repeats, as `?column?` does, gains its position."""
    names = [
        f"{name}_{index + 1}" if name in columns[:index] else name
        for index, name in enumerate(columns)
    ]
    return [
        {
            # Bytes as PostgreSQL writes them in JSON.
            name: f"\\x{value.hex()}" if isinstance(value, memoryview) else value
            for name, value in zip(names, row, strict=True)
        }
        for row in rows
    ]


def print_json(value: object) -> None:
    print(msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value).decode())


def summary(tally: Mapping[Any, int]) -> str:
    """What became of some records."""
    others = (f", {count:,} {name}" for name, count in tally.items() if count and name != "counted")
    return f"Records: {tally.get('counted', 0):,} counted{''.join(others)}."


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees to something that cannot be undone."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(f"{question} Nothing was changed: pass --yes to go ahead.")
    typer.confirm(question, abort=True)
