"""The files that were loaded, by content."""

import json
from typing import NamedTuple

from streamer.config.topics import SourceKind, Topic
from streamer.database.connections import Connection
from streamer.database.statements import Statements
from streamer.pipeline.files.reading.fingerprint import Fingerprint

SQL = Statements(__file__)


class LoadedFile(NamedTuple):
    source_id: int
    name: str
    path: str
    mapping: dict[str, str]
    head: bytes
    tail: bytes
    # The digest of each version, by its size in bytes.
    versions: dict[int, bytes]
    # Whether release 0.1.0 began this load. It knew fewer columns and made fewer checks.
    is_old: bool = False


class Landmarks(NamedTuple):
    """What a fingerprint looks for, to tell whether a file holds rows that are loaded."""

    sizes: set[int]
    edges: set[bytes]
    has_old_loads: bool

    def cover(self, others: "Landmarks") -> bool:
        return self.sizes >= others.sizes and self.edges >= others.edges


def landmarks(connection: Connection, *kinds: SourceKind) -> Landmarks:
    sizes, edges, has_old_loads = SQL.landmarks(connection, kinds=list(kinds)).one()
    return Landmarks(set(sizes or ()), set(map(bytes, edges or ())), bool(has_old_loads))


def loaded_files(
    connection: Connection, *kinds: SourceKind, path: str = "", like: Fingerprint | None = None
) -> list[LoadedFile]:
    """The latest first. With `like`, only those that share its `path` or any part of it."""
    rows = SQL.loaded(
        connection,
        kinds=list(kinds),
        path=path,
        digests=like and list(like.digests.values()),
        edges=like and list(like.edges_found),
        first_rows=like and like.first_rows,
        last_line=like and like.last_line,
    )
    return [
        LoadedFile(
            row.source_id,
            row.name,
            row.path,
            row.mapping,
            bytes(row.head_digest),
            bytes(row.tail_digest),
            dict(zip(row.sizes, map(bytes, row.digests), strict=True)),
            row.mapped_before is not None,
        )
        for row in rows
    ]


def save_file(connection: Connection, file: LoadedFile) -> None:
    """Store a new file, or the longer version of a known one."""
    size_bytes = max(file.versions)
    SQL.save(
        connection,
        **file._asdict() | {"mapping": json.dumps(file.mapping), "versions": None},
        size_bytes=size_bytes,
        digest=file.versions[size_bytes],
    )


def save_topic(connection: Connection, source_id: int, topic: Topic) -> None:
    stored = topic.model_dump_json(exclude_defaults=True)
    SQL.save_topic(connection, source_id=source_id, topic=stored)


def stored_topic(connection: Connection, source_id: int) -> tuple[Topic | None, int]:
    """A file's mapping, and the line before which its rejects are stored already mapped."""
    topic, mapped_before = SQL.topic(connection, source_id=source_id).first() or (None, None)
    return topic and Topic.model_validate(topic), mapped_before or 0


def ids_are_remembered(connection: Connection, source_id: int) -> bool:
    """Whether every event that the source counted would be recognised if it came again."""
    return bool(SQL.ids_are_remembered(connection, source_id=source_id).scalar_one())
