"""One worker at a time, and what health says when cycles stop finishing."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from streamer.clicks import cycle as clicks
from streamer.demo.catalogue import catalogue
from streamer.errors import StreamerError
from streamer.worker import jobs, lease
from streamer.worker.jobs import run_jobs
from streamer.worker.lease import LeaseLostError, leased
from tests.clicks.planted import records, tastes
from tests.monitor.scenes import add_process
from tests.support.commands import eventually
from tests.support.counts import Feed, click
from tests.support.products import add

EXPIRE = "UPDATE streamer_data.worker_lease SET expires_at = now() - interval '1 s'"
RUNS = "SELECT state FROM streamer.model_runs ORDER BY run_id"
WEIGHTS = "SELECT fit_id, count(*) FROM streamer_data.user_weights GROUP BY 1 ORDER BY 1"
CHECKS = pytest.mark.parametrize(
    ("check", "job"), [("model", "click models"), ("categories", "categories")]
)


class Killed(BaseException):
    """Like SIGKILL, it leaves the cycle's record open."""


@pytest.fixture
def health(sql):
    statement = "SELECT state || ': ' || message FROM streamer.health WHERE name = %s"

    def read(name):
        [(found,)] = sql(statement, name)
        return found

    return read


@pytest.fixture
def count_more(database):
    feed, sources = Feed(database), iter(range(100, 200))

    def count():
        source = next(sources)
        feed.write([click()])
        add(database, [(f"{source} {id}", *rest) for id, *rest in catalogue(20).rows()], source)

    return count


@pytest.fixture
def old_models(database, settings, sql, count_more):
    """Both models were fitted nine days ago, and nothing has happened since."""
    count_more()
    run_jobs(database, settings)
    for table, column in [
        ("serving", "fitted_at"),
        ("category_runs", "finished_at"),
        ("worker_jobs", "succeeded_at"),
    ]:
        sql(f"UPDATE streamer_data.{table} SET {column} = now() - interval '9 days 1 h'")


def failing_cycle(database, settings, job, error):
    def fail(*_):
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(jobs._JOBS, job, fail)
        with pytest.raises((type(error), StreamerError)):
            run_jobs(database, settings)


def test_workers_take_turns_and_a_long_cycle_keeps_its_lease(database, sql):
    order = []

    def standby():
        with leased(database, 1):
            order.append("standby")

    with ThreadPoolExecutor() as pool:
        with leased(database, 1) as fenced:
            [(first_expiry,)] = sql("SELECT expires_at FROM streamer_data.worker_lease")
            waiting = pool.submit(standby)
            eventually(lambda: sql("SELECT now() > %s + interval '0.3 s'", first_expiry), [(True,)])
            with fenced.transaction():
                order.append("holder")
        waiting.result()
    assert order == ["holder", "standby"]


def test_a_transaction_that_outlives_the_lease_is_rolled_back(database, sql):
    def write_through_a_takeover(sleeper):
        with sleeper.transaction() as connection:
            connection.exec_driver_sql("UPDATE streamer_data.serving SET reason = 'stale'")
            sql(EXPIRE)
            with leased(database, 3600):
                pass

    with leased(database, 3600) as sleeper, pytest.raises(LeaseLostError):
        write_through_a_takeover(sleeper)
    assert sql("SELECT reason = 'stale' FROM streamer.serving_model") == [(False,)]


def test_the_lease_cannot_be_taken_between_its_check_and_the_commit(database, sql):
    other = {"holder": "00000000-0000-0000-0000-000000000000", "seconds": 1}
    with leased(database, 3600):
        [(holder,)] = sql("SELECT holder::text FROM streamer_data.worker_lease")
        sql(EXPIRE)
        with database.transaction() as committing, database.transaction() as standby:
            assert lease.SQL.fence(committing, holder=holder).rowcount == 1
            assert lease.SQL.take(standby, **other).rowcount == 0
        with database.transaction() as standby:
            assert lease.SQL.take(standby, **other).rowcount == 1


@pytest.mark.parametrize("step", ["publish", "drop_superseded"])
def test_a_woken_sleeper_publishes_nothing_and_drops_nothing(
    database, settings, sql, monkeypatch, step
):
    feed, function, seen = Feed(database), getattr(clicks, step), []
    settings = settings.model_copy(update={"worker_lease_seconds": 3600})

    def sleep_through_a_takeover(*arguments):
        if step == "drop_superseded" and sql(RUNS) == [("running",)]:
            return function(*arguments)
        monkeypatch.setattr(clicks, step, function)
        feed.write([click("newcomer")])
        sql(EXPIRE)
        with monkeypatch.context() as patch:
            patch.setattr(clicks, "drop_superseded", lambda _: None)
            run_jobs(database, settings)
        seen.append((sql(WEIGHTS), sql("TABLE streamer.serving_model"), sql(RUNS)))
        return function(*arguments)

    feed.write(records(tastes(500, 20, 10)))
    monkeypatch.setattr(clicks, step, sleep_through_a_takeover)
    with pytest.raises(LeaseLostError):
        run_jobs(database, settings)
    assert seen == [(sql(WEIGHTS), sql("TABLE streamer.serving_model"), sql(RUNS))]
    assert sql(RUNS) == [("killed" if step == "publish" else "finished",), ("finished",)]


def test_a_standby_takes_over_from_a_frozen_worker(
    database, database_url, settings, sql, spawn, health, old_models, count_more
):
    count_more()
    waiting = """
        SELECT count(*) FROM pg_locks WHERE NOT granted
        AND relation = 'streamer_data.user_weights'::regclass
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    """
    with psycopg2.connect(database_url) as holder, holder.cursor() as cursor:
        cursor.execute("LOCK streamer_data.user_weights IN SHARE MODE")
        frozen = spawn("work", worker_lease_seconds=0.5)
        eventually(lambda: sql(waiting), [(1,)], seconds=240)
        frozen.send_signal(signal.SIGSTOP)
        # PostgreSQL would end these for being idle, after a wait that the test can do without.
        sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'streamer writer'"
            " AND xact_start IS NOT NULL"
        )
    holder.close()
    try:
        eventually(lambda: health("model").startswith("failing: The click model was last fitted 9"))
        run_jobs(database, settings)
    finally:
        frozen.send_signal(signal.SIGCONT)
    assert health("model").startswith("ok")
    assert sql(RUNS) == [("finished",), ("killed",), ("finished",)]
    eventually(lambda: "another took over" in frozen.log.read_text())
    assert sql(RUNS) == [("finished",), ("killed",), ("finished",)]


@CHECKS
@pytest.mark.parametrize(
    ("error", "times", "expected"),
    [
        (Killed(), 2, "1 cycle did not finish. The worker was killed"),
        (KeyError("a secret"), 1, "1 cycle did not finish. KeyError: see the worker's log."),
        (SystemExit(0), 2, "2 cycles did not finish. The worker was stopped"),
    ],
)
def test_an_old_model_fails_once_cycles_with_new_data_do_not_finish(
    database, settings, health, old_models, count_more, check, job, error, times, expected
):
    assert health(check).startswith("ok")
    count_more()
    for _ in range(times):
        assert health(check).startswith("ok")
        failing_cycle(database, settings, job, error)
    assert health(check).startswith("failing")
    assert f"was last fitted 9 days ago, and {expected}" in health(check)
    run_jobs(database, settings)
    assert health(check).startswith("ok")


@CHECKS
def test_a_young_model_warns_before_it_fails(database, settings, health, count_more, check, job):
    count_more()
    states = []
    for _ in range(3):
        failing_cycle(database, settings, job, StreamerError("It broke."))
        states.append(health(check).partition(":")[0])
    assert states == ["warning", "warning", "failing"]
    assert "has never been fitted, and 3 cycles did not finish. It broke." in health(check)


def test_deaths_in_an_earlier_job_count_only_where_data_waits(
    database, settings, health, old_models
):
    for _ in range(2):
        failing_cycle(database, settings, "tidying", Killed())
    assert health("model").startswith("ok")
    Feed(database, "other").write([click()])
    assert (health("model")[:7], health("categories")[:2]) == ("failing", "ok")


def test_a_standby_does_not_hide_a_cycle_that_hangs(
    database, settings, sql, health, old_models, count_more, monkeypatch
):
    hanging, go_on = threading.Event(), threading.Event()
    monkeypatch.setitem(jobs._JOBS, "tidying", lambda *_: (hanging.set(), go_on.wait(90)))
    count_more()
    add_process(sql, "worker")
    with ThreadPoolExecutor() as pool:
        cycle = pool.submit(run_jobs, database, settings)
        hanging.wait(90)
        at_first = health("model")
        sql("UPDATE streamer_data.worker_jobs SET started_at = now() - interval '4 h 1 min'")
        later = health("model"), health("categories")
        go_on.set()
        cycle.result()
    assert at_first.startswith("ok")
    assert all(m.startswith("failing") and "has been running for 4 hours" in m for m in later)
    assert health("model").startswith("ok")


@pytest.mark.parametrize("check", ["model", "categories"])
def test_counting_with_no_worker_is_noticed(database, settings, sql, health, count_more, check):
    def after(span):
        sql("UPDATE streamer_data.worker_jobs SET succeeded_at = now() - %s::interval", span)
        return health(check).partition(":")[0]

    count_more()
    assert after("9 days") == "ok"
    add_process(sql, "consumer")
    assert [after("1 min"), after("2 h"), after("3 days")] == ["ok", "warning", "failing"]
    assert "never been fitted, and records are being counted with no worker" in health(check)
    run_jobs(database, settings)
    assert after("3 days") == "ok"
