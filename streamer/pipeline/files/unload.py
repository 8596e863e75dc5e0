"""Take back the loads of files and folders."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from streamer.config.topics import FIELDS
from streamer.database.connections import Database
from streamer.errors import InputError
from streamer.pipeline import sources
from streamer.pipeline.commit import Writers
from streamer.pipeline.files.folders import STANDARD_INPUT, files_under, is_piped
from streamer.pipeline.files.identity import find_matches, fingerprint_against, stored_path
from streamer.pipeline.files.loaded import LoadedFile, loaded_files
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.retraction import retract_sources


def unload_files(
    database: Database, writers: Writers, paths: Sequence[Path], confirm: Callable[[str], None]
) -> list[str]:
    """Take back the loads of these files at once, and return a sentence about each."""
    loads = find_loads(database, paths, confirm)
    with database.transaction() as connection:
        sources.lock_sources(connection)
        counted = retract_sources(connection, writers, loads)
    return [
        f"The load of {name} is taken back, with its {counted[source_id]:,} counted rows."
        for source_id, name in loads.items()
    ]


def find_loads(
    database: Database, paths: Sequence[Path], confirm: Callable[[str], None]
) -> dict[int, str]:
    """The source and name of each file's load, and of every load from each folder.

    It asks first unless the files hold all that was loaded, so that `load` can bring that back.
    """
    with database.transaction() as connection:
        earlier = loaded_files(connection, *FIELDS)
    loads: dict[int, str] = {}
    for path in paths:
        # Naming a path again reaches an older load from it.
        left = [old for old in earlier if old.source_id not in loads]
        found = _of_file(database, path, left) if is_piped(path) or not path.is_dir() else []
        found = found or _of_folder(database, path, left)
        name = STANDARD_INPUT if is_piped(path) else path.name or str(path)
        if not found:
            raise InputError(
                f"{name} is not loaded: `streamer.source_totals` names the files that are."
            )
        if lost := [old.path or old.name for old, is_whole in found if not is_whole]:
            more = f" and {len(lost) - 1:,} more" if len(lost) > 1 else ""
            confirm(
                f"Take back the load of {lost[0]}{more}? Its rows are not all in {name} now,"
                " so loading that again will not bring them back."
            )
        loads |= {old.source_id: old.name for old, _ in found}
    return loads


def loads_under(folder: Path, earlier: list[LoadedFile]) -> list[LoadedFile]:
    place = stored_path(folder)
    return [old for old in earlier if place and Path(place) in Path(old.path).parents]


def _of_file(
    database: Database, path: Path, earlier: list[LoadedFile]
) -> list[tuple[LoadedFile, bool]]:
    """The one load that fits best, if any does, and whether the file still holds all its rows."""
    place = stored_path(path)
    candidates = [old for old in earlier if old.path == place]
    candidates = candidates or [old for old in earlier if old.name == str(path)]
    digests = {}
    # A file that is gone, or that cannot be read without flags, is found by its path.
    with suppress(InputError), open_data_file(path, FileOptions()) as file:
        found, _ = fingerprint_against(database, file, *FIELDS)
        with database.transaction() as connection:
            near = loaded_files(connection, *FIELDS, path=place, like=found)
        ids = {old.source_id for old in near}
        related = [old for old in earlier if old.source_id in ids]
        same, overlapping, same_path = find_matches(place, found, related)
        overlapping.sort(key=lambda old: old not in same_path)
        candidates, digests = same + overlapping + same_path, found.digests
    return [
        (old, digests.get(max(old.versions)) == old.versions[max(old.versions)])
        for old in candidates[:1]
    ]


def _of_folder(
    database: Database, folder: Path, earlier: list[LoadedFile]
) -> list[tuple[LoadedFile, bool]]:
    """Every load from the folder, and those whose files have been moved into it."""
    found = {old.source_id: (old, False) for old in loads_under(folder, earlier)}
    for path in files_under(folder) if not is_piped(folder) and folder.is_dir() else ():
        loads = _of_file(database, path, earlier)
        found |= {old.source_id: (old, True) for old, is_whole in loads if is_whole}
    return sorted(found.values(), key=lambda pair: pair[0].name)
