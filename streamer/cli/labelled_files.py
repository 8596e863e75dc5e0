"""What the commands that answer each row of a file share: their flags and their output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, NamedTuple

from typer import Option

from streamer.cli.output import as_text
from streamer.cli.progress import progress_bar
from streamer.cli.wiring import say
from streamer.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from streamer.catalogue.labelling import LabelReport, Question
    from streamer.pipeline.files.reading.options import FileOptions

Output = Annotated[
    Path | None, Option("--output", "-o", help="Where to write. [default: standard output]")
]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN,...", help="Other columns to copy, or all.")
]
JsonLines = Annotated[bool, Option("--json", help="Write JSON Lines, not CSV.")]

# What a spreadsheet would run as a formula. A negative number is none.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NEGATIVE = r"^-[0-9]+([.,][0-9]+)?$"


class Wording(NamedTuple):
    """Such as Classifying, Classified, and a category."""

    doing: str
    done: str
    answer: str


def check_output(file: Path, output: Path | None) -> None:
    if output and output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"--output would overwrite {file}: name another file.")


def write_answers(
    file: Path,
    options: "FileOptions",
    question: "Question",
    wording: Wording,
    *,
    output: Path | None,
    keep: list[str] | None,
    as_json: bool,
) -> None:
    """Write a row of answers for each of the file's, and then a summary."""
    from streamer.catalogue.labelling import LabelReport, label_file

    report = LabelReport()
    with _destination(output) as stream, progress_bar(wording.doing) as advance:
        pages = label_file(file, options, question, keep or [], report, advance)
        for number, page in enumerate(pages):
            text = page.write_ndjson() if as_json else _csv(page, header=number == 0)
            if stream.isatty():
                # It goes through `print`, so that rows go above the progress bar.
                print("\n".join(map(as_text, text.removesuffix("\n").split("\n"))))
            else:
                stream.write(text.encode())
    _summarise(report, wording)


def _summarise(report: "LabelReport", wording: Wording) -> None:
    for line in (*report.notes, f"{wording.done} {report.labelled:,} titles."):
        say(as_text(line))
    for reason, (rows, first) in report.skipped.items():
        say(f"  {rows:,} left without {wording.answer}, from line {first} on: {reason}")
    if not report.labelled:
        raise InputError("No row has a usable title: check --title.")


def _csv(page: "pl.DataFrame", *, header: bool) -> str:
    import polars as pl

    text = pl.col(pl.String)
    inert = page.with_columns(
        pl.when(text.str.contains(_NEGATIVE))
        .then(text)
        .otherwise(text.str.replace(_FORMULA, "'$1"))
    )
    inert.columns = pl.Series(page.columns).str.replace(_FORMULA, "'$1").to_list()
    # Text is quoted, so that a spreadsheet which splits at semicolons starts no cell in a title.
    return inert.write_csv(include_header=header, quote_style="non_numeric", float_precision=6)


@contextmanager
def _destination(path: Path | None) -> Iterator[BinaryIO]:
    """A file appears only once it is whole."""
    import secrets

    if path is None:
        yield sys.stdout.buffer
        return
    # A pipe or a device is written as it is.
    direct = path.exists() and not path.is_file()
    target = path if direct else path.resolve()
    draft = target if direct else target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as stream:
            yield stream
        if not direct:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not direct:
            draft.unlink(missing_ok=True)
