"""Questions to the brokers about topics, whichever client reads them."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from functools import partial
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, errors
from kafka.protocol.admin import DescribeConfigsRequest
from kafka.protocol.consumer import ListOffsetsRequest, OffsetForLeaderEpochRequest
from kafka.protocol.metadata import MetadataRequest

from streamer.config.connections import ConnectionSettings
from streamer.errors import SettingsError
from streamer.pipeline.kafka.client.connecting import access_denied, open_client, translated
from streamer.pipeline.kafka.client.internals import ask_any_broker, ask_brokers
from streamer.pipeline.kafka.client.member import KafkaUnavailableError

# An election, or a new topic's creation, leaves a partition without a leader for a moment.
_ELECTION_SECONDS = 5.0
_CONFIG_CACHE_SECONDS = 60.0
# A broker that fails is left alone for this many times as long as the failure took, so that
# waiting for it takes little time from the others.
_BACKOFF_FACTOR = 4
_TOPIC_RESOURCE = 2


class Leader(NamedTuple):
    node: int
    # Each election raises it. It is -1 where the broker has no such numbers.
    epoch: int


@dataclass(frozen=True)
class TopicInfo:
    name: str
    # None where the broker has no such id.
    cluster_id: str | None
    topic_id: str | None
    partitions: tuple[int, ...]
    # A partition with no leader is left out. A topic with other leaders is still the same topic.
    leaders: Mapping[int, Leader] = field(compare=False)

    def differs_from(self, cluster_id: str | None, topic_id: str | None) -> bool:
        """An id that either side lacks proves nothing."""
        pairs = (cluster_id, self.cluster_id), (topic_id, self.topic_id)
        return any(old is not None and new is not None and old != new for old, new in pairs)


class Edge(Enum):
    """Each value is a ListOffsets request's timestamp and isolation level."""

    EARLIEST = -2, 0
    # The end of the log.
    WRITTEN = -1, 0
    # Where the oldest open transaction begins, or else the end of the log.
    READABLE = -1, 1


class EpochEnd(NamedTuple):
    """The latest epoch in the leader's log up to the one asked for, and the offset after it."""

    epoch: int
    offset: int


class Compaction(NamedTuple):
    # None if the broker does not say.
    enabled: bool | None
    # How long a tombstone is sure to stay. Kafka's default is a day.
    tombstone_seconds: float = 86_400


class KafkaCluster:
    """Threads may share it. Answers by partition leave out those whose leader gave none."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings = settings
        tuning = {"max_in_flight_requests_per_connection": 16}
        self._admin = open_client(KafkaAdminClient, settings, tuning)
        self._skip_until: dict[int, float] = {}
        self._compactions: dict[str, tuple[float, Compaction]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._admin.close()

    def describe(self, names: Iterable[str]) -> dict[str, TopicInfo]:
        """Those of the topics that exist."""
        # This runs before each commit. The admin client's own call drops the cluster's id, and
        # spends most of its time on access rights.
        request = MetadataRequest(
            topics=[MetadataRequest.MetadataRequestTopic(name=name) for name in names],
            allow_auto_topic_creation=False,
        )
        found = {}
        with translated(self._settings):
            response = ask_any_broker(self._admin, request)
            for topic in response.topics:
                error = errors.for_code(topic.error_code)
                if error is errors.InvalidTopicError:
                    raise SettingsError(
                        f"`{topic.name}` is not a topic's name: use letters, digits, `.`, `_`, `-`."
                    )
                if error is errors.NoError:
                    found[topic.name] = _topic_info(topic, response.cluster_id)
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(topic.name)
        return found

    def existing(self, name: str) -> TopicInfo:
        if info := self.describe([name]).get(name):
            return info
        raise SettingsError(
            f"Kafka at {self._settings.kafka_servers} has no topic `{name}`: create it, or correct"
            " the name."
        )

    def offsets(self, topic: TopicInfo, *edges: Edge) -> list[dict[int, int]]:
        """For each edge, its offset by partition."""
        return self._list_offsets(topic, [edge.value for edge in edges])

    def all_offsets(self, name: str, edge: Edge | datetime) -> dict[int, int]:
        """Every partition's offset, or an error that names a partition with no leader.

        For a time, it is the first offset with a timestamp from then on, or else the end.
        """
        if isinstance(edge, Edge):
            wanted = [edge.value]
        else:
            wanted = [Edge.READABLE.value, (max(0, round(edge.timestamp() * 1000)), 1)]
        deadline = time.monotonic() + _ELECTION_SECONDS
        while True:
            topic = self.existing(name)
            answers = self._list_offsets(topic, wanted)
            ends, found = answers[0], answers[-1]
            if not (silent := set(topic.partitions) - (ends.keys() & found.keys())):
                return {number: ends[number] if at < 0 else at for number, at in found.items()}
            if time.monotonic() > deadline:
                raise no_leader(name, min(silent))
            time.sleep(0.1)

    def epoch_ends(self, topic: TopicInfo, epochs: Mapping[int, int]) -> dict[int, EpochEnd | None]:
        """Where each partition's given epoch ends in the leader's log (KIP-320).

        None means that the broker keeps no such record, as some Kafka-compatible services do not.
        """

        def request(numbers: list[int]) -> Any:
            asked = [(number, topic.leaders[number].epoch, epochs[number]) for number in numbers]
            return OffsetForLeaderEpochRequest(replica_id=-1, topics=[(topic.name, asked)])

        ends: dict[int, EpochEnd | None] = {}
        for _, numbers, response in self._ask_leaders(topic, epochs, [request]):
            if isinstance(response, errors.UnsupportedVersionError):
                ends |= dict.fromkeys(numbers)
            for answer in self._partition_answers(response):
                end = EpochEnd(answer.leader_epoch, answer.end_offset)
                ends[answer.partition] = end if min(end) >= 0 else None
        return ends

    def epoch_before(self, topic: TopicInfo, number: int, offset: int) -> int | None:
        """The leader epoch of the record before `offset`, if the broker says."""
        low, high = 0, topic.leaders[number].epoch
        found = None
        while low <= high:
            middle = (low + high) // 2
            if (end := self.epoch_ends(topic, {number: middle}).get(number)) is None:
                return None
            if end.offset >= offset:
                found, high = end.epoch, middle - 1
            else:
                low = middle + 1
        return found

    def compaction(self, name: str) -> Compaction:
        """Asking takes the right DescribeConfigs, which a consumer can do without."""
        expires_at, known = self._compactions.get(name, (0.0, Compaction(None)))
        if time.monotonic() < expires_at:
            return known
        names = ["cleanup.policy", "delete.retention.ms"]
        request = DescribeConfigsRequest(resources=[(_TOPIC_RESOURCE, name, names)])
        try:
            [result] = ask_any_broker(self._admin, request).results
            values = {config.name: config.value for config in result.configs}
        except errors.KafkaError:
            values = {}
        policy, tombstone_ms = map(values.get, names)
        if policy:
            known = Compaction("compact" in policy.lower())
        if tombstone_ms:
            known = known._replace(tombstone_seconds=int(tombstone_ms) / 1000)
        self._compactions[name] = time.monotonic() + _CONFIG_CACHE_SECONDS, known
        return known

    def _list_offsets(
        self, topic: TopicInfo, wanted: list[tuple[int, int]]
    ) -> list[dict[int, int]]:
        def request(timestamp: int, isolation: int, numbers: list[int]) -> Any:
            one = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
            asked = [one(partition_index=number, timestamp=timestamp) for number in numbers]
            return ListOffsetsRequest(
                replica_id=-1,
                isolation_level=isolation,
                topics=[(topic.name, asked)],
                min_version=2,
            )

        offsets: list[dict[int, int]] = [{} for _ in wanted]
        requests = [partial(request, *each) for each in wanted]
        for index, _, response in self._ask_leaders(topic, topic.partitions, requests):
            for answer in self._partition_answers(response):
                offsets[index][answer.partition_index] = answer.offset
        return offsets

    def _ask_leaders(
        self,
        topic: TopicInfo,
        numbers: Iterable[int],
        requests: Iterable[Callable[[list[int]], Any]],
    ) -> Iterator[tuple[int, list[int], Any]]:
        """For each request and each leader: the request's index, the partitions, the response."""
        began = time.monotonic()
        led: dict[int, list[int]] = defaultdict(list)
        for number in topic.leaders.keys() & numbers:
            if self._skip_until.get(node := topic.leaders[number].node, 0) <= began:
                led[node].append(number)
        asked = [(index, node, make) for index, make in enumerate(requests) for node in led]
        responses = ask_brokers(self._admin, [(node, make(led[node])) for _, node, make in asked])
        now = time.monotonic()
        for (index, node, _), response in zip(asked, responses, strict=True):
            if isinstance(response, errors.KafkaConnectionError | errors.RequestTimedOutError):
                self._skip_until[node] = now + _BACKOFF_FACTOR * (now - began)
            yield index, led[node], response

    def _partition_answers(self, response: Any) -> Iterator[Any]:
        """The answers that are no error. Missing rights are raised, as waiting cannot mend them."""
        if isinstance(response, Exception):
            return
        for topic in response.topics:
            for answer in topic.partitions:
                error = errors.for_code(answer.error_code)
                if error is errors.NoError:
                    yield answer
                elif issubclass(error, errors.AuthorizationError):
                    raise access_denied(self._settings, error.__name__)


def no_leader(topic: str, number: int) -> KafkaUnavailableError:
    return KafkaUnavailableError(
        f"`{topic}` partition {number} has no leader that answers: bring back a broker that holds"
        " it, and try again."
    )


def _topic_info(topic: Any, cluster_id: str | None) -> TopicInfo:
    has_id = topic.topic_id not in (None, uuid.UUID(int=0))
    return TopicInfo(
        topic.name,
        cluster_id or None,
        str(topic.topic_id) if has_id else None,
        tuple(sorted(partition.partition_index for partition in topic.partitions)),
        {
            partition.partition_index: Leader(partition.leader_id, partition.leader_epoch)
            for partition in topic.partitions
            if partition.leader_id >= 0
        },
    )
