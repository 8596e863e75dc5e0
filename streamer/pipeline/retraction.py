"""Taking back all that topics or files contributed."""

import shlex
from collections.abc import Collection

from streamer.database.connections import Connection
from streamer.database.statements import Statements
from streamer.errors import InputError
from streamer.pipeline import sources
from streamer.pipeline.commit import Writers

SQL = Statements(__file__)


def retract_sources(
    connection: Connection, writers: Writers, source_ids: Collection[int]
) -> dict[int, int]:
    """Remove all that these sources contributed, and their positions, and retire them.

    A writer that is still reading one finds its positions gone, and so commits nothing. Return how
    many records of each had counted.
    """
    ids = sorted(source_ids)
    kinds = {id: sources.source_by_id(connection, id).kind for id in ids}
    for id in ids:
        sources.SQL.retire(connection, id=id)
    dropped = SQL.drop_offsets(connection, ids=ids)
    counted = dict.fromkeys(ids, 0) | {row.source_id: row.counted for row in dropped}
    if "interactions" in kinds.values():
        SQL.stop_writers(connection)
        refuse_overlaps(connection, ids)
    for kind in sorted(set(kinds.values())):
        getattr(writers, kind).retract(connection, *(id for id in ids if kinds[id] == kind))
    SQL.drop_rest(connection, ids=ids)
    return counted


def refuse_overlaps(connection: Connection, source_ids: Collection[int]) -> None:
    """An event that another source delivered too would be lost, since that one skipped it."""
    involved = SQL.overlapping(connection, ids=list(source_ids)).all()
    others = [row.name for row in involved if row.id not in source_ids]
    if not others:
        return
    topics = [shlex.quote(row.name) for row in involved if row.origin == "topic"]
    files = [shlex.quote(row.path or row.name) for row in involved if row.origin == "file"]
    command = ["unload", *files]
    if topics:
        command = ["rebuild", *topics, *(f"--unload {file}" for file in files)]
    raise InputError(
        f"{' and '.join(others)} delivered some of the same events, which were skipped there and"
        f" would be lost: take all back at once with `streamer {' '.join(command)}`"
        + (", then load the files that you want to keep." if files else ".")
    )
