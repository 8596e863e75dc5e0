"""The flags of the commands that read files."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from streamer.cli.flags import Settings, declare_flags
from streamer.errors import InputError

if TYPE_CHECKING:
    from streamer.pipeline.files.reading.options import FileOptions

_FORMATS = "CSV, TSV, ::, JSON, Parquet or a workbook; text may be gzipped. - is stdin."
Kind = Annotated[Literal["interactions", "products"], Argument(help="What the rows are.")]
File = Annotated[Path, Argument(help=_FORMATS)]
Files = Annotated[list[Path], Argument(help=f"Files or folders. {_FORMATS}")]

# An equals sign inside brackets belongs to the path.
_PAIR = re.compile(r"((?:\[[^\]]*\]|[^=\[])+)=(.+)", re.DOTALL)


def _list_flag(metavar: str, text: str) -> object:
    return Annotated[list[str] | None, Option(metavar=metavar, help=text)]


_COLUMNS = {
    "user": "The user's id.",
    "item": "The item's id.",
    "clicked": "True or false, 1 or 0.",
    "rating": "A rating; see --positive-rating.",
    "type": "A word such as impression or click.",
    "time": "A date and time, or an epoch number.",
    "id": "The product's id, or an event's id, which counts once.",
    "title": "The product's title.",
    "description": "The product's description.",
    "category": "The product's category, or a list of them. A row with none is an offer.",
    "category_path": "Columns that form one category together, from the widest.",
    "available": "Whether the product can be shown.",
    "expires_at": "When the product can no longer be shown.",
    "each": "A list with one event for each element, which is @each.",
}
_MEANING_FLAGS: dict[str, object] = {
    "impression": _list_flag("WORDS", "Your words for an impression."),
    "click": _list_flag("WORDS", "Your words for a click."),
    "other_types": Annotated[
        Literal["reject", "filter"] | None, Option(help="What to do with any other word.")
    ],
    "constant_type": Annotated[
        Literal["impression", "click"] | None, Option(help="What every row is.")
    ],
    "where": _list_flag("COLUMN=VALUES", "Count only the rows that have one of these values."),
    "weights": _list_flag("WORD=NUMBER,...", "How much interest each word shows."),
    "context": _list_flag("[NAME=]COLUMN,...", "Up to 8 columns that affect clicks."),
    "split_categories": Annotated[
        str | None, Option(metavar="TEXT", help="What parts the categories in one cell, or none.")
    ],
    "time_format": Annotated[str | None, Option(help="How times are written, such as %y%m%d%H.")],
    "date_order": Annotated[Literal["dmy", "mdy"] | None, Option(help="How to read 01/02/2024.")],
}
_LAYOUT_FLAGS: dict[str, object] = {
    "encoding": Annotated[
        str | None, Option(help="Such as cp1252, latin-1, utf-16 or gbk. [default: utf-8]")
    ],
    "delimiter": Annotated[str | None, Option(help="The cell separator. [default: detected]")],
    "quoting": Annotated[
        Literal["double", "backslash", "none"] | None,
        Option(help="How a quote in a cell is escaped. [default: detected]"),
    ],
    "header": Annotated[
        bool | None, Option("--header/--no-header", help="Is there one? [default: detected]")
    ],
    "sheet": Annotated[str | None, Option(help="The workbook's sheet. [default: its only one]")],
}
_COLUMN_FLAGS = {name: _list_flag("COLUMN", holds) for name, holds in _COLUMNS.items()}
_LIKE_FLAG = Annotated[
    str | None, Option(metavar="TOPIC", help="Read it as this topic in streamer.toml.")
]
Command = Callable[..., None]


def takes_file_flags(command: Command) -> Command:
    """Declare the flags that arrive in a command's last parameter, `**flags`."""
    return _declare(command, _COLUMN_FLAGS | _MEANING_FLAGS | {"like": _LIKE_FLAG})


def takes_title_flags(command: Command) -> Command:
    return _declare(command, {name: _COLUMN_FLAGS[name] for name in ("title", "id")})


def takes_text_flags(command: Command) -> Command:
    return _declare(command, {name: _COLUMN_FLAGS[name] for name in ("title", "id", "description")})


def _declare(command: Command, flags: dict[str, object]) -> Command:
    *own, _ = inspect.signature(command).parameters.values()
    declare_flags(command, own, flags | _LAYOUT_FLAGS)
    return command


def file_options(settings: Settings, flags: dict[str, Any]) -> "FileOptions":
    from streamer.pipeline.files.reading.options import FileOptions

    given = {name: value for name, value in flags.items() if value is not None}
    columns = {name: ",".join(given.pop(name)) for name in _COLUMNS if name in given}
    meaning = {name: _parsed(name, given.pop(name)) for name in _MEANING_FLAGS if name in given}
    if "like" in given:
        topics = {topic.name: topic for topic in settings.all_topics()}
        if given["like"] not in topics:
            raise InputError(f"--like names no configured topic: pass {' or '.join(topics)}.")
        given["like"] = topics[given["like"]]
    return FileOptions(columns, meaning, **given)


def threshold(settings: Settings, options: "FileOptions") -> float | None:
    """The lowest positive rating. A topic with none of its own already has the general one."""
    return (options.like or settings).positive_rating


def _parsed(name: str, value: Any) -> object:
    """A flag may be repeated, and commas separate its values."""
    if not isinstance(value, list):
        return value
    parts = [part.strip() for text in value for part in text.split(",") if part.strip()]
    if name in ("impression", "click"):
        return parts
    pairs: dict[str, list[str]] = defaultdict(list)
    key = None
    for part in parts:
        if found := _PAIR.fullmatch(part):
            pairs[key := found[1].strip()].append(found[2].strip())
        elif name == "context":
            pairs[part].append(part)
        elif name == "where" and key:
            pairs[key].append(part)
        else:
            example = "event=track" if name == "where" else "view=1,cart=3"
            raise InputError(f"--{name} {part} has no value: write it like {example}.")
    return {key: values[-1] if name == "weights" else values for key, values in pairs.items()}
