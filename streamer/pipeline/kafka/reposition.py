"""An operator's ways to move a topic's offsets: seek, accept and rebuild.

Each asks through `confirm` before it loses anything. Consumers may keep running meanwhile: they
find that their offsets have moved, and follow.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from streamer.config.settings import Settings
from streamer.config.topics import Topic
from streamer.database.connections import Connection, Database
from streamer.errors import ConflictError, InputError, StreamError
from streamer.pipeline import sources
from streamer.pipeline.commit import Writers
from streamer.pipeline.kafka.client.cluster import Edge, KafkaCluster, no_leader
from streamer.pipeline.kafka.positions import CheckedPositions, compare_positions
from streamer.pipeline.kafka.survey import clear_missed_deletions, has_missed_deletions
from streamer.pipeline.kafka.topics import (
    as_source,
    by_partition,
    find_streams,
    is_recreated,
    register,
    start_partitions,
)
from streamer.pipeline.retraction import refuse_overlaps, retract_sources
from streamer.pipeline.sources import Source
from streamer.records import Partition

Confirm = Callable[[str], None]


class Repositioner:
    """Each method returns a sentence that says what it did."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        cluster: KafkaCluster,
        name: str,
        confirm: Confirm,
    ) -> None:
        self.database = database
        self.cluster = cluster
        self.confirm = confirm
        self.name = name
        self.topic = _configured(settings, name)
        self.info = cluster.existing(name)
        with database.transaction() as connection:
            self.source = sources.current_topics(connection).get(name)

    def seek(self, moment: datetime) -> str:
        """Go forward to a time. Going back would count records twice."""
        wanted = self.cluster.all_offsets(self.name, moment)
        if self.source is None:
            register(self.database, self.topic, self.info, wanted)
        source = find_streams(self.database, self.cluster, [self.topic])[self.name].source
        comparison = self._compare(source)
        for loss in comparison.losses.values():
            # Offsets from before the loss and after it cannot be compared.
            if loss.resume_at <= loss.offset:
                raise StreamError(loss.message)
        stored = {partition: position.offset for partition, position in comparison.stored.items()}
        targets = by_partition(source, wanted)
        if any(targets[partition] < stored[partition] for partition in targets):
            raise InputError(
                f"`{self.name}` is already read past that time, and going back would count records"
                f" twice: use `streamer rebuild {self.name} --from TIME`."
            )
        if skipped := sum(targets[partition] - stored[partition] for partition in targets):
            self.confirm(f"Skip {skipped:,} offsets of `{self.name}` without counting them?")
            self._move(stored, targets)
            self._compare(source)
        return f"Counting of `{self.name}` goes on from {moment.isoformat()}."

    def accept(self) -> str:
        """Go on after lost records, missed deletions or a recreated topic, keeping the counts."""
        if self.source is None:
            return f"`{self.name}` has not been read yet, so there is nothing to accept."
        if is_recreated(self.source, self.info):
            return self._accept_new_topic(self.source)
        comparison = self._compare(self.source)
        if losses := comparison.losses:
            lost = sum(abs(loss.resume_at - loss.offset) for loss in losses.values())
            self.confirm(
                f"Go on without the {lost:,} offsets that the broker lost from `{self.name}`?"
            )
            stored = {partition: loss.offset for partition, loss in losses.items()}
            self._move(stored, {partition: loss.resume_at for partition, loss in losses.items()})
            self._compare(self.source)
            return f"Accepted the loss of {lost:,} offsets from `{self.name}`."
        with self.database.transaction() as connection:
            missed = has_missed_deletions(connection, self.source.id)
        if missed:
            self.confirm(f"Keep the products of `{self.name}`, though some may have been deleted?")
            with self.database.transaction() as connection:
                clear_missed_deletions(connection, self.source.id)
            return f"The products of `{self.name}` stay as they are."
        if comparison.unchecked:
            raise no_leader(self.name, min(comparison.unchecked).number)
        return f"`{self.name}` has no gap, so there is nothing to accept."

    def _accept_new_topic(self, old: Source) -> str:
        self.confirm(
            f"Keep the counts from the old `{self.name}` and add all of the new one? If the new"
            " one is a copy of the old, its events will count twice."
        )
        [earliest] = self.cluster.offsets(self.info, Edge.EARLIEST)
        with self.database.transaction() as connection:
            self._lock_source(connection)
            new = old._replace(cluster_id=self.info.cluster_id, topic_id=self.info.topic_id)
            new = sources.replace_source(connection, old, new)
            start_partitions(connection, new, self.info, earliest)
        return f"The new `{self.name}` will be counted from its start."

    def _ask_to_rebuild(self, starts: Mapping[int, int]) -> None:
        if self.source is None:
            return
        question = f"Remove all counts, history and rejects from `{self.name}`, to count it again?"
        if is_recreated(self.source, self.info):
            question += " The topic was recreated, so none of the old events will come back."
        elif unread := sum(starts.values()):
            question += f" Events at its first {unread:,} offsets will not come back."
        self.confirm(question)

    def _start_again(self, connection: Connection, starts: Mapping[int, int]) -> Source:
        old, new = self.source, as_source(self.topic, self.info)
        if old and new.positive_rating is None and new.kind == old.kind:
            new = new._replace(positive_rating=old.positive_rating)
        new = sources.add_source(connection, *new[1:])
        start_partitions(connection, new, self.info, starts)
        return new

    def _compare(self, source: Source) -> CheckedPositions:
        """After a move, this also stores the leader epochs of the new offsets."""
        info = self.cluster.existing(self.name)
        return compare_positions(self.database, self.cluster, source, info)

    def _move(self, stored: Mapping[Partition, int], targets: Mapping[Partition, int]) -> None:
        with self.database.transaction() as connection:
            for partition, offset in sorted(targets.items()):
                if not sources.replace_offset(connection, partition, stored[partition], offset):
                    raise ConflictError(
                        "The offsets moved meanwhile, so nothing was changed: stop the consumers"
                        " and try again."
                    )
            if self.topic.kind == "products":
                sources.backdate_products(connection, targets)

    def _lock_source(self, connection: Connection) -> None:
        sources.lock_sources(connection)
        if sources.current_topics(connection).get(self.name) != self.source:
            raise ConflictError(f"Someone else changed `{self.name}` meanwhile: look again.")


def rebuild(
    topics: Sequence[Repositioner],
    writers: Writers,
    moment: datetime | None,
    loads: Mapping[int, str],
) -> list[str]:
    """Take back what the topics contributed, to count them again under today's settings.

    `loads` names the sources of files that are taken back with them.
    """
    database = topics[0].database
    ids = [*loads, *(each.source.id for each in topics if each.source)]
    with database.transaction() as connection:
        refuse_overlaps(connection, ids)
    starts = {each: each.cluster.all_offsets(each.name, moment or Edge.EARLIEST) for each in topics}
    for each in topics:
        each._ask_to_rebuild(starts[each])
    with database.transaction() as connection:
        for each in topics:
            each._lock_source(connection)
        retract_sources(connection, writers, ids)
        new = {each: each._start_again(connection, starts[each]) for each in topics}
    for each, source in new.items():
        each._compare(source)
    return [f"The load of {name} is taken back." for name in loads.values()] + [
        f"`{each.name}` is taken back: `streamer consume` counts it again."
        if each.source
        else f"`{each.name}` has not been read yet: `streamer consume` counts it."
        for each in topics
    ]


def _configured(settings: Settings, name: str) -> Topic:
    topics = {topic.name: topic for topic in settings.all_topics()}
    if name not in topics:
        raise InputError(f"`{name}` is not a configured topic: name one of {', '.join(topics)}.")
    return topics[name]
