"""Decode polled chunks and hand them to the writer, so that neither kind waits for the other."""

import gc
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache

from streamer.config.settings import Settings
from streamer.config.topics import SourceKind
from streamer.pipeline.decoders import decoder_for
from streamer.pipeline.kafka.client.member import is_backlog, is_trickle
from streamer.pipeline.kafka.topics import Stream
from streamer.pipeline.writer import BatchWriter
from streamer.records import Decoded, Records

_TRICKLE_WAIT_SECONDS = 0.05
_ROOM_POLL_SECONDS = 0.005
_EVENTS_AT_ONCE = 20_000
# The lane of interactions is often full under a backlog, and has room again with the next commit.
# Waiting for that is cheaper than a pause, on which librdkafka drops all that it has fetched.
_ROOM_WAIT_SECONDS = 2.0
# How many new objects start a garbage collection. Under a backlog it is more than a chunk has, so
# that its records are freed first. On a live stream, so large a collection would take 100 ms.
_BACKLOG_GARBAGE = 200_000
_TRICKLE_GARBAGE = 1000


@cache
def _exempt_libraries() -> None:
    """Call it once they are loaded. A garbage collection through them would take 100 ms."""
    gc.freeze()


class LaneFeeder:
    """Keeps the chunks whose lane is full. The caller pauses their partitions meanwhile."""

    def __init__(
        self,
        settings: Settings,
        streams: Mapping[int, Stream],
        writer: BatchWriter,
        on_queued: Callable[[Records, Decoded], None],
    ) -> None:
        """`streams` is by source id."""
        self._kinds = {id: stream.topic.kind for id, stream in streams.items()}
        self._decoders = {id: decoder_for(stream.topic, settings) for id, stream in streams.items()}
        self._writer = writer
        self._on_queued = on_queued
        # The kinds of which more records are waiting to be read.
        self._behind: set[SourceKind] = set()
        self._waiting: dict[SourceKind, deque[Records]] = {
            kind: deque() for kind in sorted(set(self._kinds.values()))
        }

    def waiting_kinds(self) -> set[SourceKind]:
        return {kind for kind, chunks in self._waiting.items() if chunks}

    def drop_waiting(self) -> None:
        for chunks in self._waiting.values():
            chunks.clear()

    def is_committed(self, kind: SourceKind, seconds: float) -> bool:
        """Whether the lane has written all that it was given, within this time."""
        deadline = time.monotonic() + seconds
        self._writer.flush(seconds, [kind])
        return time.monotonic() < deadline

    def feed(self, chunks: list[Records]) -> None:
        """Queue what there is room for. This empties `chunks`, so that each is freed when done."""
        was_waiting = self.waiting_kinds()
        trickle = is_trickle(chunks)
        self._behind = was_waiting | {
            kind
            for kind in self._waiting
            if is_backlog([chunk for chunk in chunks if self._kinds[chunk.source_id] == kind])
        }
        gc.set_threshold(_TRICKLE_GARBAGE if trickle else _BACKLOG_GARBAGE)
        if chunks:
            _exempt_libraries()
        blocked = was_waiting | self._writer.full_kinds()
        at_once: list[Records] = []
        for chunk in chunks:
            kind = self._kinds[chunk.source_id]
            if trickle and kind not in blocked:
                at_once.append(chunk)
            else:
                self._decoders[chunk.source_id].read_ahead(chunk)
                self._waiting[kind].append(chunk)
        chunks.clear()
        self._queue(at_once)
        for kind, waiting in self._waiting.items():
            patience = _ROOM_WAIT_SECONDS if kind == "interactions" else 0
            while waiting and self._has_room(kind, 0 if kind in was_waiting else patience):
                self._queue([waiting.popleft()])
        if any(self._kinds[chunk.source_id] == "interactions" for chunk in at_once):
            # Polling on would only take the processor from the writer.
            self._writer.flush(_TRICKLE_WAIT_SECONDS, ["interactions"])

    def _has_room(self, kind: SourceKind, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while kind in self._writer.full_kinds():
            if time.monotonic() >= deadline:
                return False
            self._writer.flush(_ROOM_POLL_SECONDS, [kind])
        return True

    def _queue(self, chunks: list[Records]) -> None:
        """This raises the writer's failure, if it has one, even for no chunks."""
        parts: list[tuple[Records, Decoded]] = []
        for source_id in dict.fromkeys(chunk.source_id for chunk in chunks):
            own = [chunk for chunk in chunks if chunk.source_id == source_id]
            for part in self._decoders[source_id].pieces_of_all(own):
                parts.append(part)
                # A chunk of lists comes in pieces, each of which must have room before the next.
                if sum(len(decoded.interactions) for _, decoded in parts) > _EVENTS_AT_ONCE:
                    self._add(parts)
                    parts = []
        self._add(parts)

    def _add(self, parts: list[tuple[Records, Decoded]]) -> None:
        self._writer.add_all(parts, self._behind)
        for part in parts:
            self._on_queued(*part)
