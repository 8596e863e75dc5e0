from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli import files, labelled_files
from streamer.cli.flags import Settings
from streamer.cli.wiring import connected, say
from streamer.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_WORDING = labelled_files.Wording("Classifying", "Classified", "a category")


@files.takes_text_flags
def command(
    settings: Settings,
    file: files.File,
    output: labelled_files.Output = None,
    top: Annotated[int, Option("--top", "-k", min=1, max=100, help="Categories a row.")] = 3,
    keep: labelled_files.Keep = None,
    as_json: labelled_files.JsonLines = False,
    **flags: object,
) -> None:
    """Name the likeliest categories of each title in a file.

    A COLUMN is a name, a path, a position counted from 1, or "none". Common names need no flag.
    """
    from streamer.catalogue import classifier
    from streamer.catalogue.labelling import Question

    labelled_files.check_output(file, output)
    options = files.file_options(settings, flags)
    with connected(settings) as (_, database):
        with database.transaction() as connection:
            state = classifier.read_state(connection)
        if not state.products:
            raise InputError(
                "No product is counted yet, so there are no categories: run `streamer load products"
                " FILE` first."
            )
        if state.tunable and not state.tuned:
            say("Probabilities lean high until `streamer work` has tuned the model.")

        def ask(page: "pl.DataFrame") -> "pl.DataFrame":
            with database.transaction() as connection:
                return classifier.classify(connection, page["title"], top, page["description"])

        question = Question(ask, top, reads_description=True)
        labelled_files.write_answers(
            file, options, question, _WORDING, output=output, keep=keep, as_json=as_json
        )
