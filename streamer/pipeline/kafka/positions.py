"""Compare the stored offsets with the brokers' logs, so that no record is skipped in silence.

After an unclean leader election, a log can hold other records at offsets that were counted. So
each offset is stored with the leader epoch of the record before it, and is valid only while the
leader's log has that epoch up to that offset (KIP-320).
"""

from collections.abc import Mapping
from typing import NamedTuple

from streamer.database.connections import Database
from streamer.errors import StreamError
from streamer.pipeline import sources
from streamer.pipeline.kafka.client.cluster import Edge, KafkaCluster, TopicInfo
from streamer.pipeline.kafka.topics import by_partition
from streamer.pipeline.sources import Position, Source
from streamer.records import Partition


class Loss(NamedTuple):
    """A stored offset that the log no longer has."""

    offset: int
    # The nearest offset from which counting can go on.
    resume_at: int
    message: str


class CheckedPositions(NamedTuple):
    stored: dict[Partition, Position]
    losses: dict[Partition, Loss]
    # Their leader did not answer, so they must not be read yet.
    unchecked: set[Partition]


def checked_positions(
    database: Database, cluster: KafkaCluster, source: Source, topic: TopicInfo
) -> CheckedPositions:
    """Where to go on from. Stops if a log no longer has one of those places."""
    comparison = compare_positions(database, cluster, source, topic)
    if comparison.losses:
        raise StreamError(comparison.losses[min(comparison.losses)].message)
    return comparison


def compare_positions(
    database: Database, cluster: KafkaCluster, source: Source, topic: TopicInfo
) -> CheckedPositions:
    """Also stores the epoch of each valid offset that has none, as after `seek` or an upgrade."""
    # Offsets only grow. Asked in this order, a healthy partition never looks out of range.
    [earliest] = cluster.offsets(topic, Edge.EARLIEST)
    with database.transaction() as connection:
        # A partition that was added later began at 0, whatever is left of it now.
        sources.start_offsets(connection, by_partition(source, dict.fromkeys(topic.partitions, 0)))
        sources.settle_starts(connection, by_partition(source, earliest))
        stored = sources.read_positions(connection, source.id)
    [latest] = cluster.offsets(topic, Edge.WRITTEN)
    by_number = {partition.number: position for partition, position in stored.items()}
    forks = find_forks(cluster, topic, by_number)
    result = CheckedPositions(stored, {}, set())
    for partition, (offset, epoch) in stored.items():
        number = partition.number
        if not (number in earliest and number in latest and number in forks):
            result.unchecked.add(partition)
        elif loss := _loss(topic, number, offset, earliest[number], latest[number], forks[number]):
            result.losses[partition] = loss
        elif epoch is None and offset > earliest[number]:
            stored[partition] = Position(offset, cluster.epoch_before(topic, number, offset))
            with database.transaction() as connection:
                sources.add_epoch(connection, partition, stored[partition])
    return result


def find_forks(
    cluster: KafkaCluster, topic: TopicInfo, positions: Mapping[int, Position]
) -> dict[int, int | None]:
    """By partition, the offset from which its log differs from what was read, or None if nowhere.

    A partition whose leader does not answer is left out.
    """
    forks: dict[int, int | None] = {}
    earlier = {}
    for number in positions.keys() & topic.leaders.keys():
        epoch = positions[number].epoch
        if epoch is None or epoch == topic.leaders[number].epoch:
            forks[number] = None
        else:
            earlier[number] = epoch
    for number, end in cluster.epoch_ends(topic, earlier).items():
        offset, epoch = positions[number]
        # A log that lacks the whole epoch has forked too, unless compaction emptied that epoch.
        if end is not None and (
            end.offset < offset
            or (end.epoch != epoch and not cluster.compaction(topic.name).enabled)
        ):
            forks[number] = min(end.offset, offset)
        else:
            forks[number] = None
    return forks


def _loss(
    topic: TopicInfo, number: int, offset: int, earliest: int, latest: int, fork: int | None
) -> Loss | None:
    where, accept = f"`{topic.name}` partition {number}", f"run `streamer accept {topic.name}`"
    if offset < earliest:
        return Loss(
            offset,
            earliest,
            f"Offsets {offset} to {earliest - 1} of {where} were deleted before they were counted:"
            f" {accept} to go on without them.",
        )
    if fork is not None:
        return Loss(
            offset,
            max(earliest, min(fork, latest)),
            f"{where} is counted up to offset {offset}, but a new leader's log differs from offset"
            f" {fork} on, so the broker has lost counted records: {accept} to keep their counts"
            f" and read on from there, or `streamer rebuild {topic.name}` to match the topic.",
        )
    if offset > latest:
        return Loss(
            offset,
            latest,
            f"{where} is counted up to offset {offset} but now ends at {latest}, so the broker has"
            f" lost records: {accept} to go on from that end.",
        )
    return None
