from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli import files, labelled_files
from streamer.cli.flags import Settings
from streamer.cli.wiring import connected
from streamer.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_WORDING = labelled_files.Wording("Matching", "Looked up", "a match")


@files.takes_title_flags
def command(
    settings: Settings,
    file: files.File,
    output: labelled_files.Output = None,
    top: Annotated[int, Option("--top", "-k", min=1, max=100, help="Products a row.")] = 3,
    keep: labelled_files.Keep = None,
    as_json: labelled_files.JsonLines = False,
    **flags: object,
) -> None:
    """Find the stored product that each title in a file names, with a probability.

    A COLUMN is a name, a path, a position counted from 1, or "none". Common names need no flag.
    """
    from streamer.catalogue.labelling import Question
    from streamer.catalogue.matching.matches import has_products, same_products

    labelled_files.check_output(file, output)
    options = files.file_options(settings, flags)
    with connected(settings) as (_, database):
        with database.transaction() as connection:
            if not has_products(connection):
                raise InputError(
                    "No product is stored yet, so there is nothing to match: run `streamer load"
                    " products FILE` first."
                )

        def ask(page: "pl.DataFrame") -> "pl.DataFrame":
            with database.transaction() as connection:
                return same_products(connection, page["title"], top)

        question = Question(ask, top)
        labelled_files.write_answers(
            file, options, question, _WORDING, output=output, keep=keep, as_json=as_json
        )
