"""Finds what a deletion removes. A tombstone has only a key, which need not be a product's id."""

from collections import defaultdict
from collections.abc import Sequence

from streamer.database.connections import Connection
from streamer.database.statements import Statements
from streamer.records import ProductChange

SQL = Statements(__file__)


def match_deletions(
    connection: Connection, changes: Sequence[ProductChange]
) -> tuple[Sequence[ProductChange], list[ProductChange]]:
    """The changes with an id on every deletion, and the deletions that matched no product.

    A tombstone removes what last came under its key in the same source. Only if nothing did is the
    key read as an id. That deletion is kept though it matches nothing, as its product may follow.
    """
    deletions = [change for change in changes if change.categories is None]
    if not deletions:
        return changes, []
    known = _Versions()
    ids, keys = [each.id for each in deletions], [each.key for each in deletions]
    for row in SQL.versions(connection, ids=ids, keys=keys):
        known.add(*row)
    matched: list[ProductChange] = []
    unmatched = []
    for change in changes:
        found = [change]
        if change.categories is None:
            if (under_key := known.under_key(change)) is not None:
                found = [change._replace(id=id) for id in under_key]
            elif change.id not in known.ids:
                unmatched.append(change)
                found = [change] if change.id else []
        for each in found:
            if each.id is not None:
                known.add(each.source_id, each.partition, each.offset, each.id, each.key)
        matched += found
    return matched, unmatched


class _Versions:
    """The key and place of each id's latest version in each source."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self._by_key: dict[tuple[int, str | None], set[str]] = defaultdict(set)
        self._latest: dict[tuple[int, str], tuple[str | None, int, int]] = {}

    def add(self, source_id: int, partition: int, offset: int, id: str, key: str | None) -> None:
        self.ids.add(id)
        self._by_key[source_id, key].add(id)
        self._latest[source_id, id] = key, partition, offset

    def under_key(self, deletion: ProductChange) -> list[str] | None:
        """The ids that a tombstone removes, or None if its key says nothing."""
        ids = self._by_key[deletion.source_id, deletion.key]
        if not (ids and deletion.key and (deletion.id is None or deletion.id_from_key)):
            return None
        return [
            id
            for id in sorted(ids)
            for key, partition, offset in [self._latest[deletion.source_id, id]]
            if key == deletion.key and (partition != deletion.partition or offset < deletion.offset)
        ]
