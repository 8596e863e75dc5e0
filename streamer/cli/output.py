"""Printing. Whatever came from events stays text: no markup, and no terminal control codes."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamer.errors import InputError

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Wide enough that a table sent to a pipe is never folded.
_PIPE_WIDTH = 100_000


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
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(columns):
        numeric = any(isinstance(row[index], int | float | Decimal) for row in rows)
        table.add_column(
            Text(as_text(column)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(as_text(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    if title:
        console.print(Text(f"\n{as_text(title)}", style="bold"))
    console.print(table)


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees to something that cannot be undone."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(f"{question} Nothing was changed: pass --yes to go ahead.")
    typer.confirm(question, abort=True)
