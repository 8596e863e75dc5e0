"""The demo's output: timed steps, then each question with its answer."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamer.demo.tour import TourQuery


class Screen:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)

    def line(self, text: str = "", style: str = "") -> None:
        self._console.print(text, style=style, soft_wrap=True)

    def indented(self, text: str, style: str = "") -> None:
        for line in text.splitlines():
            self.line(f"  {line}", style)

    @contextmanager
    def step(self, doing: str, done: str) -> Iterator[Callable[[str], None]]:
        """A spinner on a terminal, then a line that stays. Yields a way to show progress."""
        started = time.monotonic()
        with self._console.status(Text(doing)) as status:
            yield lambda progress: status.update(Text(f"{doing}: {progress}"))
        seconds = (f" ({time.monotonic() - started:.1f} s)", "dim")
        self._console.print(Text.assemble((done, "green"), seconds), soft_wrap=True)

    def answer(
        self, question: TourQuery, columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        self.line(f"\n{question.heading}", "bold")
        self.indented(question.sql, "cyan")
        table = Table(box=box.ROUNDED, border_style="dim")
        for index, column in enumerate(columns):
            numeric = any(type(row[index]) in (int, float) for row in rows)
            table.add_column(column, justify="right" if numeric else "left")
        for row in rows:
            table.add_row(*map(_cell, row))
        self._console.print(Padding.indent(table, 2))
        self.indented(question.remark, "dim")


def _cell(value: object) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3f}"
    return str(value)
