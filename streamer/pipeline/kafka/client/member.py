"""What the consumer needs of a Kafka client: a member of the consumer group."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from streamer.config.connections import ConnectionSettings
from streamer.errors import SettingsError, UnavailableError
from streamer.records import BufferValues, Partition, Records

# A chunk is one `Records`, which is decoded at once. It holds about this much at most, unless one
# record is larger. Each record can grow to a kilobyte on its way to PostgreSQL.
CHUNK_RECORDS = 50_000
CHUNK_BYTES = 4 << 20
# A producer's burst reaches the partitions one by one, and the first answers a waiting fetch. A
# member waits this long for the rest, so that one commit takes them all.
LINGER_SECONDS = 0.001
# A poll that brings fewer records than this has caught up.
_TRICKLE_RECORDS = 2000
_BACKLOG_RECORDS = 10_000
_BACKLOG_BYTES = 1 << 20

# Gives the offset to read from for each of the member's partitions. It may raise.
StartOffsets = Callable[[set[Partition]], Mapping[Partition, int]]


class KafkaUnavailableError(UnavailableError):
    """The client cannot go on as it is. The consumer connects and joins its group again."""


class GroupMember(Protocol):
    """Reads committed records only, and gives each chunk its leader epoch, or -1 if unknown.

    It never reads a partition from anywhere but where `StartOffsets` says: not from the group's
    own offsets, and not from either end when an offset is out of range.
    """

    def poll(self, seconds: float) -> list[Records]:
        """What has arrived, waiting up to `seconds` for anything. After ConflictError, rewind."""

    def rewind(self) -> None:
        """Drop what is fetched, ask `StartOffsets` again, and resume every partition."""

    def pause(self, partitions: set[Partition]) -> None:
        """Stop fetching these, and resume the others. A rebalance resumes them all."""

    def report(self, offsets: Mapping[Partition, int], wait: bool) -> None:
        """Copy offsets to the Kafka group, for lag tools. A failure is of no consequence."""

    def close(self) -> None:
        """Leave the group."""


def join_group(
    settings: ConnectionSettings, source_ids: Mapping[str, int], starts: StartOffsets
) -> GroupMember:
    """Join `settings.group`, for the topics that `source_ids` names."""
    if settings.kafka_client == "kafka-python":
        from streamer.pipeline.kafka.client.kafka_python import KafkaPythonMember

        return KafkaPythonMember(settings, source_ids, starts)
    try:
        from streamer.pipeline.kafka.client.confluent import ConfluentMember
    except ModuleNotFoundError:
        raise SettingsError(
            "KAFKA_CLIENT is `confluent`, which needs an extra: pip install '.[confluent]'."
        ) from None
    return ConfluentMember(settings, source_ids, starts)


def is_trickle(chunks: list[Records]) -> bool:
    """Whether a poll brought so little that it can all be decoded and committed at once."""
    return (
        sum(len(chunk.values) for chunk in chunks) < _TRICKLE_RECORDS
        and sum(value_bytes(chunk.values) for chunk in chunks) < CHUNK_BYTES
    )


def is_backlog(chunks: list[Records]) -> bool:
    """Whether a poll brought so much that more must be waiting."""
    return (
        sum(len(chunk.values) for chunk in chunks) >= _BACKLOG_RECORDS
        or sum(value_bytes(chunk.values) for chunk in chunks) >= _BACKLOG_BYTES
    )


def value_bytes(values: Iterable[bytes | None]) -> int:
    if isinstance(values, BufferValues):
        return int(values.sizes.sum())
    return sum(map(len, filter(None, values)))
