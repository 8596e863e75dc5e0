"""The flags that the benchmarks share, and their results as JSON and Markdown."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path


def new_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each input's size")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each run")
    parser.add_argument(
        "--output", type=Path, default=Path("build/benchmarks"), help="the folder for results"
    )
    return parser


def names_among(choices: Collection[str]) -> Callable[[str], list[str]]:
    """The type of a flag that takes names with commas between."""

    def names(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose among {','.join(choices)}")
        return text.split(",")

    return names


def table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def figure(value: float | None, decimals: int = 0) -> str:
    return "" if value is None else f"{value:,.{decimals}f}"


def save(folder: Path, name: str, results: object, markdown: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / f"{name}.md").write_text(markdown)


def say(line: str) -> None:
    print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)
