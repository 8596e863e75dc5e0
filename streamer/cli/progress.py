"""Progress, on standard error. A bar is drawn only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done."""
    with _bar() as bar:
        task = bar.add_task(label, total=None)
        yield lambda share: bar.update(task, total=1, completed=share)


@contextmanager
def model_steps() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function that takes a model, the steps done, and the steps in all.

    With no terminal, it prints a line now and then.
    """
    last_line = time.monotonic()
    with _bar() as bar:
        task = bar.add_task("reading events", total=None)

        def show(model: str, done: int, steps: int) -> None:
            nonlocal last_line
            bar.update(task, description=f"{model:<14}", completed=done, total=steps)
            if bar.disable and (not done or time.monotonic() > last_line + _SECONDS_BETWEEN_LINES):
                print(f"Step {done + 1} of {steps}: {model}", file=sys.stderr)
                last_line = time.monotonic()

        yield show


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
