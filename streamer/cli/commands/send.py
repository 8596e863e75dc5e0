from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.cli import files
from streamer.cli.file_reports import Printer
from streamer.cli.flags import KAFKA, AsJson, Settings
from streamer.cli.progress import progress_bar
from streamer.cli.wiring import addressed

if TYPE_CHECKING:
    from streamer.pipeline.files.report import FileReport

FLAGS = ("positive_rating", *KAFKA, "home")


@files.takes_file_flags
def command(
    settings: Settings,
    kind: files.Kind,
    paths: files.Files,
    as_json: AsJson = False,
    **flags: object,
) -> None:
    """Publish files to Kafka. A file sent twice counts twice, unless its rows have ids.

    A COLUMN is a name, a path, a position counted from 1, or "none". Common names need no flag.
    """
    from streamer.pipeline.files.send import check_all, send_file, target_topic

    topic = target_topic(settings, kind).name
    options = files.file_options(settings, flags)
    check_all(settings, kind, paths, options)

    def send(path: Path, name: str) -> "FileReport":
        with progress_bar("Sending") as advance:
            return send_file(settings, kind, path, options, on_progress=advance)

    with addressed(settings, database=False, kafka=True) as settings:
        Printer("sent", partial(_summary, kind, topic), as_json).run(paths, send)


def _summary(kind: str, topic: str, report: "FileReport") -> str:
    parts = [f"Sent {report.accepted:,} {kind} to {topic}", f"{report.rejected:,} rejected"]
    if report.rejected:
        parts[-1] += " and not sent"
    if report.filtered:
        parts.append(f"{report.filtered:,} filtered")
    return f"{'; '.join(parts)}."
