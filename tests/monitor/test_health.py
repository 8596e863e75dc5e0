"""What is unhealthy, and just as much what is not."""

import pickle
import uuid

import pytest

from streamer.config.settings import Settings
from streamer.errors import StreamError
from streamer.features import WRITERS
from streamer.monitor.heartbeat import Vitals, heartbeat, record_failure
from streamer.pipeline.dismissal import dismiss, find_rejects
from streamer.pipeline.retry import retry
from tests.monitor.scenes import add_cycles, add_process, let_pass, sample, set_end
from tests.support.counts import Feed, click


def test_a_fresh_database_is_healthy(findings, sql):
    assert findings() == {}
    assert sql("SELECT count(*) FROM streamer.health WHERE message <> ''") == [(9,)]


@pytest.mark.parametrize(
    ("role", "process", "expected"),
    [
        ("consumer", {}, None),
        ("consumer", {"ended": True, "seen": "3 days"}, None),
        ("consumer", {"seen": "25 s"}, "silent for 2"),
        ("consumer", {"seen": "3 days"}, "silent for 3 days: start `streamer consume`"),
        ("consumer", {"progressed": "3 min"}, "got nowhere for 3 minutes"),
        ("consumer", {"problem": "No broker."}, "No broker."),
        ("consumer", {"problem": "A gap.", "ended": True}, "ago. A gap."),
        ("worker", {"seen": "25 s", "progressed": "1 h"}, None),
        ("worker", {"seen": "2 min"}, "start `streamer work`"),
        ("worker", {"progressed": "4 h"}, "got nowhere"),
        ("worker", {"progressed": "4 h", "interval_seconds": 86_400}, None),
    ],
)
def test_a_process_is_judged_by_its_heartbeat(findings, sql, role, process, expected):
    add_process(sql, role, **process)
    sample(sql)
    if expected is None:
        assert findings() == {}
    else:
        assert findings()[role].startswith("failing")
        assert expected in findings()[role]
        # It is restarted, or else it gets going again.
        if "seen" in process or "ended" in process:
            add_process(sql, role, started="0 s")
        else:
            sql("UPDATE streamer_data.heartbeats SET problem = NULL, progressed_at = now()")
        assert findings() == {}


@pytest.mark.parametrize(
    ("role", "process", "state", "expected"),
    [
        ("consumer", {"problem": "No registry."}, "failing", "is failing. No registry."),
        ("consumer", {"progressed": "3 min"}, "failing", "has got nowhere for 3 minutes"),
        ("consumer", {"seen": "5 min"}, "warning", "has been silent for 5 minutes"),
        ("consumer", {"problem": "A gap.", "ended": True}, "warning", "ago. A gap."),
        ("worker", {"problem": "No fit."}, "warning", "is failing. No fit."),
        ("worker", {"seen": "5 min"}, "warning", "start `streamer work` again"),
    ],
)
def test_a_running_process_does_not_hide_another(findings, sql, role, process, state, expected):
    add_process(sql, role, **process)
    add_process(sql, role)
    assert findings()[role].startswith(f"{state}: 1 {role} running. Another, on box,")
    assert expected in findings()[role]
    sql(
        "UPDATE streamer_data.heartbeats SET problem = NULL, seen_at = now(), progressed_at = now()"
    )
    assert findings() == {}


def test_each_dead_consumer_needs_a_replacement_or_an_hour(findings, sql):
    for seen in ("58 min", "6 min", "5 min"):
        add_process(sql, "consumer", seen=seen)
    for _ in range(2):
        add_process(sql, "consumer", started="1 min")
        assert findings()["consumer"].startswith("warning")
    sql(
        "UPDATE streamer_data.heartbeats SET seen_at = seen_at - interval '3 min'"
        " WHERE seen_at < now() - interval '50 min'"
    )
    assert findings() == {}


@pytest.mark.parametrize(
    ("arguments", "role", "setting", "said"),
    [
        (["consume"], "consumer", {"positive_rating": "high"}, "`positive_rating`"),
        (["consume"], "consumer", {"config": "missing.toml"}, "`config`"),
        (["consume", "--processes", 2], "consumer", {}, "No broker is set"),
        (["work", "--once"], "worker", {"work_interval_secnds": 5}, "is no setting"),
    ],
)
def test_a_process_that_cannot_start_is_a_failure(
    command, database, findings, arguments, role, setting, said
):
    assert command(*arguments, check=False, **setting).returncode == 1
    assert findings()[role].startswith("failing")
    assert said in findings()[role]
    with heartbeat(database, role, Vitals()):
        pass
    assert findings() == {}


def test_a_process_is_awaited_for_a_while_after_the_server_has_started(sql):
    def state(back_since):
        return sql(
            f"SELECT set_config('streamer.back_since', ({back_since})::text, false);"
            " SELECT state FROM streamer.health WHERE name = 'consumer'"
        )

    started = "SELECT streamer_data.back_since() = pg_postmaster_start_time()"
    assert sql(f"SET streamer.back_since = ''; {started}") == [(True,)]
    add_process(sql, "consumer", seen="90 s")
    assert state("now() - interval '5 s'") == [("warning",)]
    assert state("now() - interval '21 s'") == [("failing",)]
    sql("UPDATE streamer_data.heartbeats SET seen_at = now() - interval '2 h'")
    assert state("now()") == [("failing",)]


def test_a_failure_is_recorded_once(database, sql):
    error = StreamError("A gap.")
    for _ in range(2):
        record_failure(database, "consumer", error)
        error = pickle.loads(pickle.dumps(error))
    assert sql("SELECT state, problem FROM streamer.processes") == [("failed", "A gap.")]


@pytest.mark.parametrize("successor", [{}, {"ended": True}])
def test_a_successor_clears_a_dead_consumer(findings, sql, successor):
    add_process(sql, "consumer", seen="2 h")
    add_process(sql, "consumer", **successor)
    assert findings() == {}
    sample(sql)
    assert sql("SELECT count(*) FROM streamer.processes") == [(1,)]


def test_a_failure_is_not_hidden_by_the_siblings_that_it_stopped(findings, sql):
    service = {"service_id": str(uuid.uuid4()), "ended": True}
    add_process(sql, "consumer", seen="2 s", problem="A gap.", **service)
    add_process(sql, "consumer", **service)
    assert "A gap." in findings()["consumer"]


@pytest.mark.parametrize(
    ("error", "state", "problem"),
    [
        (SystemExit(0), "stopped", None),
        (StreamError("A gap."), "failed", "A gap."),
        (KeyError("a secret"), "failed", "It crashed with KeyError: read its log."),
    ],
)
def test_the_last_beat_says_how_a_process_ended(database, sql, error, state, problem):
    with pytest.raises(type(error)), heartbeat(database, "worker", Vitals(problem="Passing.")):
        raise error
    assert sql("SELECT state, problem FROM streamer.processes") == [(state, problem)]


@pytest.mark.parametrize(("stopped", "state"), [("1 min", "warning"), ("16 min", "failing")])
def test_a_stopped_worker_matters_only_while_events_go_on(database, findings, sql, stopped, state):
    add_process(sql, "worker", seen=stopped, ended=True, interval_seconds=300)
    feed = Feed(database)
    feed.write([click()])
    set_end(sql, feed, 1)
    assert findings() == {}
    add_process(sql, "consumer")
    assert findings()["worker"].startswith(state)
    add_process(sql, "worker")
    assert findings() == {}


def test_lag_fails_with_no_consumer_and_goes_stale_with_no_checks(database, findings, sql):
    feed = Feed(database)
    set_end(sql, feed, 0, checked="5 min")
    assert findings()["lag"].startswith("warning: Lag is stale: it was last checked 5 minutes ago")
    set_end(sql, feed, 1200)
    assert findings()["lag"].startswith("failing: 1,200 records waiting, and no consumer")
    add_process(sql, "consumer")
    assert findings() == {}


def test_a_topic_dropped_from_the_settings_stops_being_a_failure(database, findings, sql):
    set_end(sql, Feed(database, "old"), 5)
    with heartbeat(database, "consumer", Vitals(topics=["old"])):
        pass
    sql("UPDATE streamer_data.heartbeats SET seen_at = now() - interval '2 h'")
    assert findings()["lag"].startswith("failing")
    let_pass(sql, "10 s")
    with heartbeat(database, "consumer", Vitals(topics=["new"])):
        pass
    assert findings()["lag"].startswith("warning: `old` has records waiting")


def test_lag_is_judged_by_how_long_records_wait(database, findings, sql):
    feed = Feed(database)
    add_process(sql, "consumer")

    def after(span, end_offset):
        let_pass(sql, span)
        set_end(sql, feed, end_offset)
        sample(sql)

    # The first record in a day has not waited a day.
    after("1 day", 10)
    assert findings() == {}
    after("90 s", 20)
    assert "partition 0 has not moved" in findings()["lag"]
    feed.write([click()] * 5)
    assert findings()["lag"].startswith("warning: 15 records waiting, some for 9")
    after("4 min", 30)
    feed.write([click()])
    assert findings()["lag"].startswith("failing: 24 records waiting, some for 5 minutes")
    feed.write([click()] * 4)
    assert findings()["lag"].startswith("warning: 20 records waiting, some for 4 minutes")
    feed.write([click()] * 20)
    assert findings() == {}


@pytest.mark.parametrize(
    ("good", "bad", "state"),
    [(2000, 3, "ok"), (20_000, 150, "ok"), (2, 3, "warning"), (1000, 100, "failing")],
)
def test_rejects_fail_when_they_are_many_and_a_real_share(database, sql, good, bad, state):
    Feed(database).write([click()] * good + [b"junk"] * bad)
    check = "SELECT state FROM streamer.health WHERE name = 'rejects'"
    assert sql(check) == [(state,)]
    dismiss(database, find_rejects(database, None, None))
    assert sql(check) == [("ok",)]


def test_a_flood_shows_beside_a_long_history_and_then_passes(database, findings, sql):
    feed = Feed(database)
    feed.write([click()] * 5000)
    sample(sql)
    let_pass(sql, "2 days")
    feed.write([click()] * 100 + [{"user": "u", "item": "i", "rating": 5}] * 100)
    sample(sql)
    assert findings()["rejects"].startswith("failing: 100 records of `interactions` (50%)")
    assert "positive_rating" in findings()["rejects"]
    let_pass(sql, "12 min")
    assert findings()["rejects"].startswith(
        "warning: 100 rejected records stored, the last from 12"
    )
    retry(database, WRITERS, Settings(positive_rating=4))
    assert "rejects" not in findings()


@pytest.mark.parametrize(
    ("auc", "trend", "warns"),
    [
        (0.795, "steady", False),
        (0.82, "better", False),
        (0.785, "worse", False),
        (0.7, "worse", True),
    ],
)
def test_the_latest_auc_is_set_against_the_usual(findings, sql, auc, trend, warns):
    add_cycles(sql, 1, auc=0.5)
    add_cycles(sql, 5, auc=0.8)
    add_cycles(sql, 1, auc=auc)
    assert sql("SELECT usual_auc, trend FROM streamer.serving_trend") == [(0.8, trend)]
    assert ("model" in findings()) == warns
