from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli import files
from streamer.cli.file_reports import COUNTS, Printer
from streamer.cli.flags import DATABASE, AsJson, Settings, Yes
from streamer.cli.output import confirm
from streamer.cli.progress import progress_bar
from streamer.cli.wiring import connected
from streamer.errors import InputError

if TYPE_CHECKING:
    from streamer.pipeline.files.report import FileReport

FLAGS = ("positive_rating", *DATABASE)


@files.takes_file_flags
def command(
    settings: Settings,
    kind: files.Kind,
    paths: files.Files,
    replace: Annotated[
        bool, Option("--replace", help="First take back each file's earlier load.")
    ] = False,
    add: Annotated[
        bool, Option("--add", help="Count it even if it shares rows with a loaded file.")
    ] = False,
    snapshot: Annotated[
        str | None,
        Option(metavar="NAME", help="These are all of NAME's products: remove its others."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    **flags: object,
) -> None:
    """Count files with no broker, each row exactly once.

    A COLUMN is a name, a path, a position counted from 1, or "none". Common names need no flag.
    """
    from streamer.catalogue.offers.service import RETRY_SECONDS, finish_offers
    from streamer.catalogue.offers.unmapped import refuse_lost_categories
    from streamer.catalogue.snapshots.load import load_snapshot
    from streamer.features import WRITERS
    from streamer.pipeline.files.folders import data_files
    from streamer.pipeline.files.load import load_file, refuse_lost_files

    if replace and add:
        raise InputError("--replace and --add contradict each other: pass one.")
    if snapshot is not None and (kind != "products" or replace or add):
        raise InputError("--snapshot is for products, and needs neither --replace nor --add.")
    options = files.file_options(settings, flags)
    loaded: set[int] = set()

    def load(path: Path, name: str) -> "FileReport":
        with progress_bar("Loading") as advance:
            report = load_file(
                database,
                WRITERS,
                kind,
                path,
                options,
                name=name,
                positive_rating=files.threshold(settings, options),
                on_change="replace" if replace else "add" if add else "refuse",
                kept=loaded,
                check=partial(refuse_lost_categories, database),
                on_progress=advance,
            )
        loaded.add(report.source_id)
        return report

    with connected(settings) as (settings, database):
        if replace:
            refuse_lost_files(database, kind, paths)
        printer = Printer("loaded", partial(_summary, kind), as_json)
        if snapshot is None:
            printer.run(paths, load)
        else:
            ask, bar = partial(confirm, yes=yes), partial(progress_bar, "Loading")
            named = data_files(paths)
            reports = load_snapshot(database, WRITERS, snapshot, named, options, ask, bar)
            printer._replace(counts=(*COUNTS, "removed")).run(paths, lambda path, _: reports[path])
        if kind == "products":
            with progress_bar("Placing offers"):
                finish_offers(database, settings, RETRY_SECONDS)


def _summary(kind: str, report: "FileReport") -> str:
    parts = [f"Loaded {report.accepted:,} {kind}", f"{report.rejected:,} rejected"]
    if report.rejected:
        parts[-1] += " (kept in streamer.rejected_events)"
    others = {
        "removed": report.removed,
        "filtered": report.filtered,
        "skipped for a repeated id": report.duplicates,
        "skipped for a forgotten user": report.forgotten,
    }
    parts += [f"{count:,} {what}" for what, count in others.items() if count]
    if not (report.accepted or report.rejected or any(others.values())):
        return "Nothing new: every row was already loaded."
    return f"{'; '.join(parts)}."
