"""Match a file with the earlier loads, so that none of its rows counts twice."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from streamer.config.topics import SourceKind, Topic
from streamer.database.connections import Connection, Database
from streamer.errors import InputError
from streamer.pipeline import sources
from streamer.pipeline.commit import Writers
from streamer.pipeline.files import loaded
from streamer.pipeline.files.folders import is_piped, partition_values
from streamer.pipeline.files.loaded import Landmarks, LoadedFile
from streamer.pipeline.files.reading import fingerprint as prints
from streamer.pipeline.files.reading.data_file import DataFile
from streamer.pipeline.files.reading.fingerprint import Fingerprint
from streamer.pipeline.files.reading.options import FIRST_LINE
from streamer.pipeline.retraction import retract_sources
from streamer.records import Partition

# What to do about an earlier load that this file does not simply continue.
OnChange = Literal["refuse", "replace", "add"]
_REPEAT_FIELDS = ("id", "type", "user", "item")


class Matches(NamedTuple):
    """The earlier loads that have to do with a file, each list with the closest first."""

    # The load that this file repeats or continues, if there is one.
    same: list[LoadedFile]
    # Others that hold some of its rows.
    overlapping: list[LoadedFile]
    same_path: list[LoadedFile]


class Identity:
    """One file's content, compared with what is loaded."""

    def __init__(
        self,
        database: Database,
        kind: SourceKind,
        path: Path,
        name: str,
        file: DataFile,
    ) -> None:
        self._database = database
        self._kind = kind
        self._name, self._place = storable(name), stored_path(path)
        self._file = file
        self._hash()
        with database.transaction() as connection:
            earlier = self._related(connection)
        self.continued = next(iter(find_matches(self._place, self._found, earlier).same), None)
        self.is_grown = bool(
            self.continued and self._found.size_bytes not in self.continued.versions
        )

    def _hash(self) -> None:
        self._found, self._landmarks = fingerprint_against(self._database, self._file, self._kind)

    def _related(self, connection: Connection) -> list[LoadedFile]:
        return loaded.loaded_files(connection, self._kind, path=self._place, like=self._found)

    def register(
        self,
        writers: Writers,
        topic: Topic,
        mapping: dict[str, str],
        on_change: OnChange,
        kept: Collection[int],
    ) -> tuple[int, str | None]:
        """The source under which the file counts, and what to tell the user about earlier loads.

        The sources in `kept` are never replaced.
        """
        while True:
            with self._database.transaction() as connection:
                sources.lock_sources(connection)
                if self._landmarks.cover(loaded.landmarks(connection, self._kind)):
                    earlier, note = self._related(connection), None
                    if on_change == "replace":
                        gone = self._replaced(connection, earlier, mapping, kept)
                        note = _take_back(connection, writers, gone)
                        # The others were loaded by this command, or were left for the ids to sort.
                        earlier = [old for old in earlier if old.source_id in kept]
                    source_id, other_note = self._place_among(
                        connection, earlier, topic, mapping, on_change
                    )
                    loaded.save_topic(connection, source_id, topic)
                    return source_id, other_note or note
            # Hashing holds no lock. If another load adds a file meanwhile, it is done again.
            self._hash()

    def _replaced(
        self,
        connection: Connection,
        earlier: list[LoadedFile],
        mapping: dict[str, str],
        kept: Collection[int],
    ) -> list[LoadedFile]:
        others = [old for old in earlier if old.source_id not in kept]
        same, overlapping, same_path = find_matches(self._place, self._found, others)
        if same and self._found.size_bytes in same[0].versions:
            return same
        doubled = [old for old in overlapping if self._would_double(connection, old, mapping)]
        return same + doubled or (overlapping + same_path)[:1]

    def _place_among(
        self,
        connection: Connection,
        earlier: list[LoadedFile],
        topic: Topic,
        mapping: dict[str, str],
        on_change: OnChange,
    ) -> tuple[int, str | None]:
        found = self._found
        new = as_loaded(self._name, self._place, mapping, found)
        same, overlapping, same_path = find_matches(self._place, found, earlier)
        # This holds under --add too, so that such a load can be finished after it was cut short.
        if same and found.size_bytes in same[0].versions:
            _check_mapping(same[0], new)
            return same[0].source_id, f"This content is known from the load of {same[0].name}."
        note = None
        if on_change != "add":
            if doubled := [o for o in overlapping if self._would_double(connection, o, mapping)]:
                raise _overlap_error(new, doubled, same)
            if same:
                _check_mapping(same[0], new)
                loaded.save_file(connection, new._replace(source_id=same[0].source_id))
                return same[0].source_id, f"This is {same[0].name}, grown: only its new rows count."
            if same_path and not overlapping and not self._replaces_products(mapping):
                note = f"The earlier load of {new.name}, which had other content, stays counted."
        return add_load(connection, new, topic), note

    def _replaces_products(self, mapping: dict[str, str]) -> bool:
        """A product with an id replaces its earlier version, so it cannot count twice."""
        return self._kind == "products" and "id" in mapping

    def _would_double(
        self, connection: Connection, old: LoadedFile, mapping: dict[str, str]
    ) -> bool:
        """Whether rows that are also in that load would count again."""
        if self._kind == "products" or "id" not in mapping:
            return not self._replaces_products(mapping)
        alike = all(old.mapping.get(name) == mapping.get(name) for name in _REPEAT_FIELDS)
        return not (alike and loaded.ids_are_remembered(connection, old.source_id))


def as_loaded(name: str, place: str, mapping: dict[str, str], found: Fingerprint) -> LoadedFile:
    versions = {found.size_bytes: found.digests[found.size_bytes]}
    return LoadedFile(0, name, place, mapping, found.head, found.tail, versions)


def add_load(connection: Connection, file: LoadedFile, topic: Topic) -> int:
    """A new source for the file, at its first line."""
    source = sources.add_source(connection, file.name, topic.kind, "file", topic.positive_rating)
    sources.start_offsets(connection, {Partition(source.id, 0): FIRST_LINE})
    loaded.save_file(connection, file._replace(source_id=source.id))
    return source.id


def fingerprint_against(
    database: Database, file: DataFile, *kinds: SourceKind
) -> tuple[Fingerprint, Landmarks]:
    """The file's fingerprint, and what it has looked for."""
    with database.transaction() as connection:
        landmarks = loaded.landmarks(connection, *kinds)
    if file.has_lists and landmarks.has_old_loads:
        found = prints.fingerprint(file.content(with_lists=False), landmarks.sizes, landmarks.edges)
        with database.transaction() as connection:
            earlier = loaded.loaded_files(connection, *kinds, like=found)
        if any(find_matches("", found, [old for old in earlier if old.is_old])):
            return found, landmarks
    return prints.fingerprint(file.content(), landmarks.sizes, landmarks.edges), landmarks


def find_matches(place: str, found: Fingerprint, earlier: list[LoadedFile]) -> Matches:
    """Whatever can match here must pass the filter of `loaded_files`."""

    def shared(old: LoadedFile) -> list[int]:
        return [size for size, digest in old.versions.items() if found.digests.get(size) == digest]

    # Rows in two partitions of a table differ by their partition, however alike their files are.
    partition = partition_values(Path(place))
    earlier = [
        old
        for old in earlier
        if not partition or partition_values(Path(old.path)) in ({}, partition)
    ]
    same = [old for old in earlier if {found.size_bytes, max(old.versions)} & set(shared(old))]
    same = sorted(same, key=lambda old: -max(shared(old)))[:1]
    # Whatever else a continued load's rows are in, that was settled when it was loaded.
    known_bytes = max(shared(same[0])) if same else 0
    same_path = [old for old in earlier if place and old.path == place]

    def overlaps(old: LoadedFile) -> bool:
        if any(found.edges_found.get(edge, 0) > known_bytes for edge in (old.head, old.tail)):
            return True
        if same:
            added = found.size_bytes - known_bytes
            sizes = (added - 1, added + found.first_line_bytes)
            return max(old.versions) in sizes and old.tail.endswith(found.last_line)
        return (
            bool(shared(old))
            or prints.same_edge(old.head, found.head)
            or prints.same_edge(old.tail, found.tail)
            or prints.lies_within(found.head, old.head, old.tail)
            or (old in same_path and prints.mostly_same_rows(old.head, found.head))
        )

    overlapping = [old for old in earlier if old not in same and overlaps(old)]
    return Matches(same, overlapping, same_path)


def stored_path(path: Path) -> str:
    return "" if is_piped(path) else storable(str(path.resolve()))


def storable(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode(errors="replace").decode()


def _names(files: list[LoadedFile]) -> str:
    return " and ".join(old.name for old in files)


def _take_back(connection: Connection, writers: Writers, files: list[LoadedFile]) -> str:
    if not files:
        return "There was no earlier load to take back."
    retract_sources(connection, writers, [old.source_id for old in files])
    return f"The earlier load of {_names(files)} was taken back."


def _overlap_error(new: LoadedFile, others: list[LoadedFile], same: list[LoadedFile]) -> InputError:
    if len(involved := same + others) > 1:
        return InputError(
            f"{new.name} shares rows with {_names(involved)}, which are loaded: pass --replace to"
            " take those loads back first, or --add to count all."
        )
    return InputError(
        f"{new.name} shares rows with {others[0].name}, which is loaded, but differs from it:"
        " pass --replace to take that load back first, or --add to count both."
    )


def _check_mapping(old: LoadedFile, new: LoadedFile) -> None:
    changes = [
        f"{name} was {old.mapping.get(name, 'none')!r} and is now {new.mapping.get(name, 'none')!r}"
        for name in new.mapping | old.mapping
        if old.mapping.get(name) != new.mapping.get(name)
    ]
    if changes:
        raise InputError(
            f"This content was loaded as {old.name} with another mapping ({'; '.join(changes)}):"
            " use the same one, or pass --replace to take that load back first."
        )
