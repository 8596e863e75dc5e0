from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from streamer.cli import files
from streamer.cli.flags import KAFKA, AsJson, Settings
from streamer.cli.inspection import show_file, show_topic
from streamer.errors import InputError

FLAGS = ("positive_rating", *KAFKA, "home")

_FILE_ENDINGS = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".gz")


@files.takes_file_flags
def command(
    settings: Settings,
    source: Annotated[
        str, Argument(help="A topic, which need not be in the settings yet; a file; or a folder.")
    ],
    kind: Annotated[
        Literal["interactions", "products"] | None,
        Option(help="Read it as this. [default: as configured, else whichever fits]"),
    ] = None,
    records: Annotated[
        int,
        Option(min=1, max=10_000, help="How many: each partition's latest, or a file's first."),
    ] = 100,
    as_json: AsJson = False,
    **flags: object,
) -> None:
    """Show what a topic's records or a file's rows would count as. Writes nothing.

    The flags for columns, words and layout are for files, as in `load`.
    """
    is_path = source == "-" or "/" in source or source.endswith(_FILE_ENDINGS)
    is_configured = any(topic.name == source for topic in settings.all_topics())
    if not is_configured and (is_path or Path(source).exists()):
        show_file(settings, Path(source), kind, records, as_json, flags)
    elif given := [name for name, value in flags.items() if value is not None]:
        raise InputError(
            f"--{given[0].replace('_', '-')} is for files, and {source} is read as a topic: put"
            " the option in streamer.toml, or write a file's path with ./ before it."
        )
    else:
        show_topic(settings, source, kind, records, as_json)
