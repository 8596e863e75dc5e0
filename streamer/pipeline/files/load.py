"""Count a file's rows exactly once, through the same decoder and writer as a topic's."""

import shlex
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from streamer.config.topics import SourceKind
from streamer.database.connections import Database
from streamer.errors import ConflictError, InputError
from streamer.pipeline.commit import Writers
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.identity import Identity, OnChange
from streamer.pipeline.files.loaded import loaded_files
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.files.report import FileReport, check_file
from streamer.pipeline.files.unload import loads_under
from streamer.pipeline.sources import read_offsets
from streamer.pipeline.writer import BatchWriter
from streamer.records import Partition


def load_file(
    database: Database,
    writers: Writers,
    kind: SourceKind,
    path: Path,
    options: FileOptions | None = None,
    *,
    name: str | None = None,
    positive_rating: float | None = None,
    on_change: OnChange = "refuse",
    kept: Collection[int] = (),
    check: Callable[[EventFile], None] = lambda file: None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> FileReport:
    """`name` is the source's. The sources in `kept` are never replaced.

    `check` may refuse the file before anything is written.
    """
    options = options or FileOptions()
    with open_data_file(path, options) as data:
        identity = Identity(database, kind, path, name or path.name, data)
        old = identity.continued
        is_new = old is None or on_change == "replace" or (on_change == "add" and identity.is_grown)
        old_mapping = old.mapping if old and old.is_old and not is_new else None
        file = EventFile(data, kind, options, positive_rating, old_mapping)
        report = FileReport(file.describe(), list(file.notes))
        check_file(file)
        check(file)
        report.source_id, note = identity.register(
            writers, file.mapping.topic, report.mapping, on_change, kept
        )
        report.notes += [note] if note else []
        count_rows(database, writers, file, report, on_progress)
    return report


def count_rows(
    database: Database,
    writers: Writers,
    file: EventFile,
    report: FileReport,
    on_progress: Callable[[float], None],
) -> None:
    """Count the rows that the report's source has not reached, and complete the report."""
    with BatchWriter(database, writers) as writer:
        while not _count_rest(database, writer, file, report, on_progress):
            report.notes.append("Another load counted a part of this file meanwhile.")
    tally = writer.tally
    report.accepted, report.rejected = tally["counted"], tally["rejected"]
    report.duplicates, report.forgotten = tally["duplicates"], tally["forgotten"]
    report.filtered = tally["filtered"]
    if redated := tally["redated"]:
        report.notes.append(
            f"{redated:,} rows are dated over a day ahead, and count as having no time."
        )
    report.notes = list(dict.fromkeys(report.notes))


def refuse_lost_files(database: Database, kind: SourceKind, paths: Sequence[Path]) -> None:
    """Spark gives new names to the files that it writes again, so `--replace` would miss them."""
    with database.transaction() as connection:
        earlier = loaded_files(connection, kind)
    for folder in filter(Path.is_dir, paths):
        if gone := [old for old in loads_under(folder, earlier) if not Path(old.path).exists()]:
            raise InputError(
                f"{gone[0].name} was loaded from {folder} and is no longer there, so --replace"
                f" would leave it counted: run `streamer unload {shlex.quote(str(folder))}` first."
            )


def _count_rest(
    database: Database,
    writer: BatchWriter,
    file: EventFile,
    report: FileReport,
    on_progress: Callable[[float], None],
) -> bool:
    """Go on from the stored position. False if another load moved it first."""
    with database.transaction() as connection:
        start = read_offsets(connection, report.source_id).get(Partition(report.source_id, 0))
    if start is None:
        raise InputError("Another `load --replace` took this load back: let that one finish.")
    report.reasons.clear()
    try:
        for records, decoded, chunk in file.pieces(report.source_id, start):
            report.add(records, decoded)
            writer.add(records, decoded)
            on_progress(chunk.progress)
        writer.flush()
    except ConflictError:
        return False
    return True
