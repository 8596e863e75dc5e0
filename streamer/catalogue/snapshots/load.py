"""Adds, changes and removes products until they match a snapshot.

Its rows are loaded as any file's are, in the order of loading. Then one transaction stores a
deletion for each product that the snapshot had before and now lacks. So `unload` takes back the
removals too, and a load that is cut short has removed nothing.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from streamer.catalogue.offers.unmapped import refuse_lost_categories
from streamer.catalogue.products import apply_products, lock_products
from streamer.catalogue.snapshots.contents import Contents, SnapshotFile
from streamer.database.bulk import array, read_frame
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements
from streamer.errors import InputError
from streamer.pipeline import sources
from streamer.pipeline.commit import Writers
from streamer.pipeline.files import identity, loaded
from streamer.pipeline.files.load import count_rows
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.fingerprint import fingerprint
from streamer.pipeline.files.reading.options import EmptyFileError, FileOptions
from streamer.pipeline.files.report import FileReport, check_file
from streamer.pipeline.suggestion.columns import NO_COLUMN
from streamer.records import ProductChange

SQL = Statements(__file__)

_PAGE_ROWS = 50_000
_MEMBERS = {"id": pl.String, "title": pl.String, "has_category": pl.Boolean}


class _Part(NamedTuple):
    file: SnapshotFile
    as_loaded: loaded.LoadedFile
    report: FileReport


def load_snapshot(
    database: Database,
    writers: Writers,
    name: str,
    files: Mapping[Path, str],
    options: FileOptions,
    confirm: Callable[[str], None],
    progress_bar: Callable[[], AbstractContextManager[Callable[[float], None]]],
) -> dict[Path, FileReport]:
    """The files, each with its source's name, are together all the products of `name`."""
    if not name.strip() or not name.isprintable():
        raise InputError("--snapshot needs a name for these products, such as their shop's.")
    if options.columns.get("time", NO_COLUMN) != NO_COLUMN:
        raise InputError("A snapshot holds from the time of its loading: remove --time.")
    options = replace(options, columns={**options.columns, "time": NO_COLUMN})
    with ExitStack() as opened:
        parts = _open(opened, database, files, options)
        contents = Contents()
        for part in parts.values():
            contents.add(part.as_loaded.name, part.file)
        with database.transaction(snapshot=True) as connection:
            members = _members(connection, name)
            going = _removals(connection, name, contents.lacking(members)[0])
        if 2 * len(going) > members.height:
            confirm(f"Remove {len(going):,} of the {members.height:,} products of {name}?")
        categorised = members.filter("has_category")["id"]
        if 2 * (cleared := contents.cleared(categorised)) > len(categorised):
            confirm(
                f"Clear the categories of {cleared:,} products of {name}, which have none here?"
            )
        _register(database, name, list(parts.values()))
        for part in parts.values():
            with progress_bar() as advance:
                count_rows(database, writers, part.file, part.report, advance)
    with database.transaction() as connection:
        _finish(connection, name, contents, [part.report for part in parts.values()])
    empty = FileReport(notes=["It has no rows."])
    return {path: parts[path].report if path in parts else empty for path in files}


def _open(
    opened: ExitStack, database: Database, files: Mapping[Path, str], options: FileOptions
) -> dict[Path, _Part]:
    """Every file that has rows. One that cannot be loaded stops all."""
    parts = {}
    for path, name in files.items():
        try:
            data = opened.enter_context(open_data_file(path, options))
            file = SnapshotFile(data, "products", options)
            if "id" not in file.mapping.choice.fields:
                raise InputError("A snapshot needs each product's id: pass --id with its column.")
            check_file(file)
            refuse_lost_categories(database, file)
        except InputError as error:
            if len(files) == 1:
                raise
            if isinstance(error, EmptyFileError):
                continue
            raise InputError(f"Nothing was loaded, because of {path}. {error}") from None
        report = FileReport(file.describe(), list(file.notes))
        found = fingerprint(data.content(), [])
        place = identity.stored_path(path)
        as_loaded = identity.as_loaded(identity.storable(name), place, report.mapping, found)
        parts[path] = _Part(file, as_loaded, report)
    if not parts:
        raise InputError("None of the files has a row: export them again.")
    return parts


def _register(database: Database, name: str, parts: list[_Part]) -> None:
    """Give each part a source. The same files as last time go on with that load."""
    with database.transaction() as connection:
        sources.lock_sources(connection)
        ids = SQL.open_load(connection, name=name).scalars().all()
        earlier = {old.source_id: old for old in loaded.loaded_files(connection, "products")}
        before = [(earlier[id].versions, earlier[id].mapping) for id in ids]
        if before != [(part.as_loaded.versions, part.as_loaded.mapping) for part in parts]:
            ids = [identity.add_load(connection, p.as_loaded, p.file.mapping.topic) for p in parts]
            SQL.add(connection, name=name, ids=ids)
        for part, source_id in zip(parts, ids, strict=True):
            part.report.source_id = source_id
            loaded.save_topic(connection, source_id, part.file.mapping.topic)


def _finish(
    connection: Connection, name: str, contents: Contents, reports: list[FileReport]
) -> None:
    ids, last = [report.source_id for report in reports], reports[-1]
    ends = SQL.lock_offsets(connection, ids=ids).scalars().all()
    lock_products(connection)
    if len(ends) < len(ids) or SQL.has_later(connection, name=name, id=ids[-1]).scalar_one():
        raise InputError(
            f"Another load or unload of {name} came between, so this one removed nothing: run it"
            " again if it is the one that should hold."
        )
    lacking, unknown = contents.lacking(_members(connection, name))
    going = _removals(connection, name, lacking)
    deletion = ProductChange(ids[-1], 0, ends[-1], time.time_ns() // 1000, None, "", "", None)
    for start in range(0, len(going), _PAGE_ROWS):
        page = going.slice(start, _PAGE_ROWS)
        apply_products(connection, [deletion._replace(id=id) for id in page])
    spared = lacking.filter("spared")["id"]
    SQL.finish(connection, ids=ids, spared=array(spared))
    last.removed = len(going)
    if unknown:
        last.notes.append(
            f"Nothing is removed, as {unknown} is rejected and could be the row of any of the"
            f" {len(spared):,} products that are missing: mend or delete that line."
        )
    elif len(spared):
        last.notes.append(f"Products kept as they were, as their row is rejected: {len(spared):,}.")


def _members(connection: Connection, name: str) -> pl.DataFrame:
    return read_frame(connection, SQL.text["members"], _MEMBERS, name=name)


def _removals(connection: Connection, name: str, lacking: pl.DataFrame) -> pl.Series:
    """A product stays for as long as a snapshot of another name has it."""
    ids = lacking.filter(~pl.col("spared"))["id"]
    elsewhere = SQL.elsewhere(connection, name=name, ids=array(ids)).scalars().all()
    return ids.filter(~ids.is_in(elsewhere))
