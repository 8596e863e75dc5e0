"""One membership of the consumer group, for one set of topics.

It reads, decodes and writes. After any failure it goes on from the stored offsets.
"""

import logging
import random
import threading
import time
from contextlib import closing

from streamer.config.settings import Settings
from streamer.config.topics import SourceKind
from streamer.database.connections import Database
from streamer.database.revision import check_revision
from streamer.errors import BusyError, ConflictError, StreamerError, UnavailableError
from streamer.pipeline.commit import Writers
from streamer.pipeline.kafka.client.cluster import KafkaCluster, TopicInfo
from streamer.pipeline.kafka.client.member import GroupMember, KafkaUnavailableError, join_group
from streamer.pipeline.kafka.drain import Drain
from streamer.pipeline.kafka.lanes import LaneFeeder
from streamer.pipeline.kafka.positions import checked_positions, find_forks
from streamer.pipeline.kafka.reporting import StatusReporter
from streamer.pipeline.kafka.survey import Survey, note_missed_deletions, take_survey
from streamer.pipeline.kafka.topics import Stream, find_streams, is_recreated, stored_offsets
from streamer.pipeline.sources import Position
from streamer.pipeline.writer import BatchWriter
from streamer.records import Partition, Records

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_BUSY_POLL_SECONDS = 0.01
_CHECK_SECONDS = 2.0
_STALLED_CHECKS = 30
# How long a rewind waits for a commit under way, before it goes on with the other kind alone.
_COMMIT_WAIT_SECONDS = {"interactions": 5.0, "products": 0.2}
# While PostgreSQL or the registry is out, the pause between tries grows to this.
_RETRY_SECONDS = 5.0
# After so long an outage the consumer leaves its group, in case the others are not cut off.
_MEMBERSHIP_SECONDS = 60.0


class TopicsChangedError(Exception):
    """A topic or partition came or went, or an operator changed a source."""


class Session:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        cluster: KafkaCluster,
        writers: Writers,
        stop: threading.Event,
        reporter: StatusReporter,
        drain: Drain | None,
    ) -> None:
        self._settings = settings
        self._database = database
        self._cluster = cluster
        self._stop = stop
        self._reporter = reporter
        self._drain = drain
        self._streams = self._find_streams()
        self.writer = BatchWriter(database, writers, self._check_identity, stop)
        self._feeder = LaneFeeder(settings, self._streams, self.writer, reporter.decoded)
        # How far each partition of ours has been read, and the offset at which reading began.
        self._positions: dict[Partition, Position] = {}
        self._began: dict[Partition, int] = {}
        # These are not read until the next rewind: partitions whose leader did not answer at the
        # last one, and kinds whose commit was still under way.
        self._unchecked: set[Partition] = set()
        self._committing: set[SourceKind] = set()
        # The time from which a partition's uncounted tombstones may have been removed.
        self._tombstones_expire_at: dict[Partition, float] = {}
        self._idle_checks = 0
        self._outage_since: float | None = None

    def run(self) -> None:
        self._survey(assigned=None)
        source_ids = {stream.topic.name: id for id, stream in self._streams.items()}
        with self.writer, closing(join_group(self._settings, source_ids, self._starts)) as member:
            self._reporter.reading(list(source_ids), self._settings.group)
            self._count(member)
            member.report(self._stored_offsets(), wait=True)
        if self._drain:
            self._survey(assigned=None)

    def _count(self, member: GroupMember) -> None:
        next_check = time.monotonic() + _CHECK_SECONDS
        must_rewind = False
        while True:
            try:
                if self._stop.is_set():
                    return self.writer.flush()
                if must_rewind or any(map(self._is_committed, self._committing)):
                    must_rewind = True
                    member.rewind()
                    must_rewind = False
                if self._drain and self._is_drained(self._drain):
                    return None
                if time.monotonic() >= next_check:
                    next_check = time.monotonic() + _CHECK_SECONDS
                    self._check(member)
                self._read(member)
            except ConflictError as error:
                log.debug("Reading the stored offsets again: %s", error)
                must_rewind = True
                # Two groups on one topic would otherwise keep racing in step.
                time.sleep(random.uniform(0, _POLL_SECONDS))
            except (UnavailableError, BusyError) as error:
                must_rewind = True
                self._wait_out(error)

    def _wait_out(self, error: StreamerError) -> None:
        """Stay in the group, since leaving it would make every other consumer stop and rewind."""
        self._outage_since = self._outage_since or time.monotonic()
        lasted = time.monotonic() - self._outage_since
        if isinstance(error, KafkaUnavailableError) or lasted > _MEMBERSHIP_SECONDS:
            raise error
        self._reporter.outage(error)
        self._stop.wait(min(_RETRY_SECONDS, _POLL_SECONDS + lasted / 2))

    def _read(self, member: GroupMember) -> None:
        busy = self._committing or self._feeder.waiting_kinds()
        chunks = member.poll(_BUSY_POLL_SECONDS if busy else _POLL_SECONDS)
        chunks = [chunk for chunk in chunks if self._advance(chunk)]
        self._feeder.feed(chunks)
        member.pause(self._paused())

    def _advance(self, chunk: Records) -> bool:
        """Move the position past a chunk. False if its partition must not be read yet."""
        partition = Partition(chunk.source_id, chunk.partition)
        if partition in self._unchecked or self._kind(partition) in self._committing:
            return False
        position = self._positions[partition]
        # Records of one epoch come from one leader, so only a change of epoch can hide a fork.
        if position.epoch not in (None, chunk.leader_epoch):
            topic = self._cluster.describe([name := self._streams[chunk.source_id].topic.name])
            if name not in topic or not self._is_in_log(topic[name], partition):
                raise ConflictError("The leader has changed, and may have other records.")
        # Compaction leaves a hole in the offsets wherever it has removed a record.
        has_holes = chunk.next_offset - chunk.start > len(chunk.values)
        if has_holes and time.time() > self._tombstones_expire_at.get(partition, float("inf")):
            with self._database.transaction() as connection:
                note_missed_deletions(connection, partition)
            del self._tombstones_expire_at[partition]
        epoch = None if chunk.leader_epoch == -1 else chunk.leader_epoch
        self._positions[partition] = Position(chunk.next_offset, epoch)
        self._reporter.polled(partition, chunk.next_offset)
        self._idle_checks = 0
        return True

    def _is_in_log(self, topic: TopicInfo, partition: Partition) -> bool:
        """Whether the leader confirms all that was read of the partition."""
        forks = find_forks(self._cluster, topic, {partition.number: self._positions[partition]})
        return forks == {partition.number: None}

    def _paused(self) -> set[Partition]:
        kinds = self._committing | self._feeder.waiting_kinds()
        of_kinds = {each for each in self._positions if self._kind(each) in kinds} if kinds else ()
        return self._unchecked.union(of_kinds)

    def _starts(self, partitions: set[Partition]) -> dict[Partition, int]:
        """Where the member goes on from, after a rebalance or a conflict."""
        self._feeder.drop_waiting()
        self._committing = set()
        for kind in {stream.topic.kind for stream in self._streams.values()}:
            if not self._settle(kind):
                self._committing.add(kind)
        self.writer.committed = {}
        stored, unchecked = self._check_positions()
        if not partitions <= stored.keys():
            raise TopicsChangedError
        self._positions = {partition: stored[partition] for partition in partitions}
        self._began = self._read_offsets()
        self._unchecked = unchecked & partitions
        return self._began

    def _settle(self, kind: SourceKind) -> bool:
        """Wait a little for a lane to commit or drop what it has. False if it has not."""
        while True:
            try:
                return self._feeder.is_committed(kind, _COMMIT_WAIT_SECONDS[kind])
            except ConflictError as error:
                log.debug("Dropped a batch: %s", error)

    def _is_committed(self, kind: SourceKind) -> bool:
        return self._feeder.is_committed(kind, _BUSY_POLL_SECONDS)

    def _check_positions(self) -> tuple[dict[Partition, Position], set[Partition]]:
        """Every stored position, and the partitions whose leader could not confirm theirs."""
        self._refresh_streams()
        stored: dict[Partition, Position] = {}
        unchecked: set[Partition] = set()
        for _, source, topic in self._streams.values():
            comparison = checked_positions(self._database, self._cluster, source, topic)
            stored |= comparison.stored
            unchecked |= comparison.unchecked
        return stored, unchecked

    def _is_drained(self, drain: Drain) -> bool:
        if drain.unfinished(self._positions, self._read_offsets()):
            return False
        self.writer.flush(_POLL_SECONDS)
        # Other members count the other partitions.
        if drain.unfinished(self._all_partitions(), self._stored_offsets()):
            return False
        # Records past the goals may still be on their way, and belong in the tally.
        self.writer.flush()
        self._check_positions()
        return True

    def _check(self, member: GroupMember) -> None:
        check_revision(self._database)
        self._refresh_streams()
        survey = self._survey(assigned=set(self._positions))
        committed = self._began | self.writer.committed
        stored = self._stored_offsets()
        member.report(stored, wait=False)
        if self._reporter.checked(stored, survey):
            self._outage_since = None
        if any(stored.get(partition, -1) < offset for partition, offset in committed.items()):
            raise ConflictError("The stored offsets went back, as they do after a failover.")
        if self._unchecked & survey.ends.keys():
            raise ConflictError("A partition has a leader again.")
        self._check_forks()
        self._check_progress(survey)
        if self._drain:
            unfinished = self._drain.unfinished(self._all_partitions(), stored)
            self._drain.give_up_if_blocked(unfinished, survey)

    def _check_forks(self) -> None:
        """Find lost records even if no new ones follow them."""
        for id, stream in self._streams.items():
            ours = {p.number: at for p, at in self._positions.items() if p.source_id == id}
            forks = find_forks(self._cluster, stream.info, ours)
            if any(fork is not None for fork in forks.values()):
                raise ConflictError("A new leader's log differs from what was read.")

    def _check_progress(self, survey: Survey) -> None:
        """Both clients have had faults in which they silently stop delivering."""
        behind = any(
            self._positions[partition].offset < survey.ends[partition].readable
            for partition in (self._positions.keys() & survey.ends.keys()) - self._paused()
        )
        self._idle_checks = self._idle_checks + 1 if behind else 0
        if self._idle_checks >= _STALLED_CHECKS:
            raise KafkaUnavailableError("Kafka has records for this consumer, but none arrive.")

    def _check_identity(self) -> None:
        """Records do not say which topic of that name they are from, so ask after reading them."""
        sources = {stream.topic.name: stream.source for stream in self._streams.values()}
        for name, info in self._cluster.describe(sources).items():
            if is_recreated(sources[name], info):
                raise TopicsChangedError

    def _survey(self, assigned: set[Partition] | None) -> Survey:
        streams = self._streams.values()
        survey = take_survey(
            self._database,
            self._cluster,
            [topic.name for topic in self._settings.all_topics()],
            {stream.topic.name: stream.source for stream in streams},
            {stream.topic.name: stream.info for stream in streams},
            self._settings,
            assigned,
        )
        self._tombstones_expire_at = {
            partition: time.time() + seconds
            for partition, seconds in survey.tombstone_seconds_left.items()
        }
        if self._drain:
            self._drain.set_goals(survey)
        return survey

    def _find_streams(self) -> dict[int, Stream]:
        """By source id."""
        topics = self._settings.all_topics()
        streams = find_streams(self._database, self._cluster, topics)
        missing = [topic.name for topic in topics if topic.name not in streams]
        self._reporter.missing(missing, waiting=self._drain is None)
        return {stream.source.id: stream for stream in streams.values()}

    def _refresh_streams(self) -> None:
        """Learn the current leaders. Any other change ends the session."""
        streams = self._find_streams()
        if streams != self._streams:
            raise TopicsChangedError
        self._streams = streams

    def _kind(self, partition: Partition) -> SourceKind:
        return self._streams[partition.source_id].topic.kind

    def _all_partitions(self) -> list[Partition]:
        streams = self._streams.items()
        return [Partition(id, number) for id, each in streams for number in each.info.partitions]

    def _read_offsets(self) -> dict[Partition, int]:
        return {partition: position.offset for partition, position in self._positions.items()}

    def _stored_offsets(self) -> dict[Partition, int]:
        return stored_offsets(self._database, self._streams.values())
