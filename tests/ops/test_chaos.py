"""The short form of the chaos run, and proof that its audit can fail."""

import pytest

from ops.chaos.audit import Finding, audit, compare
from ops.chaos.faults import Faults
from ops.chaos.rig import SESSION_SECONDS, rigged
from ops.chaos.runs import chaos
from ops.chaos.stream import Stream
from tests.support.kafka import CLIENTS
from tests.support.postgres import query
from tests.support.servers import need_kafka

GUARD = "AND o.next_offset = coalesce(m.start, o.next_offset)"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("client", CLIENTS)
def test_counts_are_exact_through_one_fault_of_each_kind(client, tmp_path):
    need_kafka()
    assert chaos(tmp_path, client, seed=1, events=60_000, faults=0)


def test_without_the_offset_guard_events_count_twice(tmp_path):
    need_kafka()
    stream = Stream(seed=1, users=100, products=10)
    with rigged(tmp_path, stream, consumers=2, kafka_session_seconds=SESSION_SECONDS) as rig:
        source = "SELECT pg_get_functiondef('streamer_data.begin_batch'::regproc)"
        [(definition,)] = query(rig.stack.database_url, source)
        assert GUARD in definition
        query(rig.stack.database_url, definition.replace(GUARD, ""))
        faults = Faults(rig, seed=1)
        for _ in range(2):
            faults.strike("freeze before a write, until others take over", events=5_000)
        rig.finish()
        users = audit(rig)[0]
    assert users.doubled > 0


def test_the_audit_sees_counts_that_are_short_over_missing_or_unasked():
    expected = {"short": [5, 1], "over": [1, 0], "missing": [2, 2], "right": [1, 1]}
    stored = {"short": [4, 1], "over": [3, 0], "unasked": [1, 0], "right": [1, 1]}
    assert compare("users", expected, stored) == Finding("users", rows=5, lost=5, doubled=3)
