"""Threads that write while the caller reads.

A batch is whatever arrived during the last commit, up to a memory cap: single events when the
stream is quiet and millions under a backlog, with nothing to tune. Each kind of source has a
lane, with its own thread and transactions, so a slow commit of products delays no click.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from streamer.config.topics import FIELDS, SourceKind
from streamer.database.connections import Database
from streamer.pipeline.batching import add_records
from streamer.pipeline.commit import Batch, Tally, Writers, write_batch
from streamer.records import Decoded, Partition, Records

# In each lane, one batch of this size may be in writing while another fills.
MAX_BATCH_BYTES = 384 << 20
# A commit writes a row for each user and item, however few events they have. So while more records
# are known to be waiting, a lane gathers for several times as long as those rows will take.
_GATHER_SECONDS = 0.5
_GATHER_SECONDS_AN_ID = 20e-6
_MOST_GATHER_SECONDS = 5.0


@dataclass
class _Lane:
    batch: Batch
    # Wakes the lane's own thread.
    filled: threading.Condition
    # The size of the batch without its events, which keep their own.
    batch_bytes: int = 0
    # When the batch got its first records.
    began: float = 0
    writing: bool = False
    # Whether the caller has more records of this kind waiting.
    behind: bool = False
    awaited: bool = False
    failure: BaseException | None = None

    def take_batch(self) -> Batch:
        batch, self.batch, self.batch_bytes = self.batch, Batch(self.batch.kind), 0
        return batch

    def is_idle(self) -> bool:
        return not (self.writing or self.batch.moves)

    def has_room(self) -> bool:
        # Products and rejects are slow to write, so a batch takes fewer bytes of them.
        return 2 * self.batch_bytes + self.batch.interactions.size < MAX_BATCH_BYTES

    def seconds_to_gather(self) -> float:
        if self.awaited or not (self.behind and self.has_room()):
            return 0
        seconds = _GATHER_SECONDS + _GATHER_SECONDS_AN_ID * self.batch.interactions.distinct_ids
        return self.began + min(seconds, _MOST_GATHER_SECONDS) - time.monotonic()


class BatchWriter:
    """After a failed commit, all that its lane was given since the last good one is dropped.

    The next call raises that failure, once. The caller then flushes, reads the stored offsets, and
    goes on from there. Leaving the `with` block drops what is not flushed.
    """

    def __init__(
        self,
        database: Database,
        writers: Writers,
        before_commit: Callable[[], None] = lambda: None,
        stop: threading.Event | None = None,
    ) -> None:
        """`before_commit` runs beside each transaction, and stops its commit by raising.

        Once `stop` is set, a batch that meets someone else's lock is not tried again.
        """
        # Totals over the batches that are known to be committed.
        self.tally: Tally = Counter()
        self.committed: dict[Partition, int] = {}
        self._database = database
        self._writers = writers
        self._before_commit = before_commit
        self._checker = ThreadPoolExecutor(1, "checker")
        self._stop = stop or threading.Event()
        self._closed = False
        lock = threading.Lock()
        # Wakes the caller.
        self._changed = threading.Condition(lock)
        self._lanes = {kind: _Lane(Batch(kind), threading.Condition(lock)) for kind in FIELDS}
        self._threads = [
            threading.Thread(target=self._write_batches, args=(lane,), name=kind, daemon=True)
            for kind, lane in self._lanes.items()
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            for lane in self._lanes.values():
                lane.filled.notify()
        for thread in self._threads:
            thread.join()
        self._checker.shutdown(cancel_futures=True)

    def full_kinds(self) -> set[SourceKind]:
        """The kinds for which `add` would have to wait."""
        return {kind for kind, lane in self._lanes.items() if not lane.has_room()}

    def add(self, records: Records, decoded: Decoded) -> None:
        """Queue records, which must follow the last of their partition. Waits for room.

        More are taken to be waiting, so flush after the last.
        """
        self.add_all([(records, decoded)], behind=[decoded.kind])

    def add_all(self, parts: list[tuple[Records, Decoded]], behind: Collection[SourceKind]) -> None:
        """Queue several parts, so that those of one kind share a commit.

        `behind` has the kinds of which more records are waiting to be read.
        """
        lanes = [self._lanes[decoded.kind] for _, decoded in parts]
        with self._changed:
            while full := [lane for lane in lanes if not lane.has_room()]:
                # A batch grows as its ids are coded, so its lane may not know that it is full.
                full[0].filled.notify()
                self._changed.wait()
            self._raise_failure()
            for kind, lane in self._lanes.items():
                if lane.behind and kind not in behind:
                    lane.filled.notify()
                lane.behind = kind in behind
            for lane, (records, decoded) in zip(lanes, parts, strict=True):
                if not lane.batch.moves:
                    lane.began = time.monotonic()
                try:
                    lane.batch_bytes += add_records(lane.batch, records, decoded)
                except BaseException:
                    # Ctrl-C can come between moving an offset and adding its rows.
                    lane.take_batch()
                    raise
                lane.filled.notify()

    def flush(
        self, seconds: float | None = None, kinds: Collection[SourceKind] | None = None
    ) -> None:
        """Wait until everything added, or all of these kinds, is committed, or for `seconds`."""
        lanes = [lane for kind, lane in self._lanes.items() if kinds is None or kind in kinds]
        with self._changed:
            for lane in lanes:
                lane.awaited = True
                lane.filled.notify()
            self._changed.wait_for(lambda: all(map(_Lane.is_idle, lanes)), seconds)
            for lane in lanes:
                lane.awaited = False
            self._raise_failure()

    def _raise_failure(self) -> None:
        failures = [lane.failure for lane in self._lanes.values() if lane.failure]
        for lane in self._lanes.values():
            lane.failure = None
        if failures:
            raise failures[0]

    def _write_batches(self, lane: _Lane) -> None:
        while self._write_next(lane):
            pass

    def _write_next(self, lane: _Lane) -> bool:
        with self._changed:
            lane.filled.wait_for(lambda: lane.batch.moves or self._closed)
            while not self._closed and (seconds := lane.seconds_to_gather()) > 0:
                lane.filled.wait(seconds)
            if self._closed:
                return False
            batch = lane.take_batch()
            lane.writing = True
            self._changed.notify_all()
        result: Tally | BaseException
        try:
            check = self._checker.submit(self._before_commit)
            result = write_batch(self._database, self._writers, batch, self._gives_up, check)
        # Polars' panics are not Exceptions. Whatever it is, the caller gets it.
        except BaseException as error:
            result = error
        with self._changed:
            if isinstance(result, BaseException):
                lane.failure = result
                lane.take_batch()
            else:
                self.tally = self.tally + result
                self.committed = self.committed | {
                    partition: move.next_offset
                    for partition, move in batch.moves.items()
                    if move.next_offset is not None
                }
            lane.writing = False
            self._changed.notify_all()
        return True

    def _gives_up(self) -> bool:
        return self._closed or self._stop.is_set()
