import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from streamer.pipeline import dismissal
from tests.support.commands import eventually
from tests.support.counts import Feed, click, totals
from tests.support.postgres import LOCK_WAITS

RATING = {"user": "u", "item": "i", "rating": 5}


@pytest.fixture
def feed(database, monkeypatch):
    monkeypatch.setattr(dismissal, "_PAGE_ROWS", 2)
    Feed(database, "other").write([b"junk"])
    feed = Feed(database)
    feed.write([click(), *[b"junk"] * 5, RATING, RATING])
    return feed


@pytest.fixture
def stored(sql):
    return lambda: dict(sql("SELECT source, count(*) FROM streamer.rejected_events GROUP BY 1"))


class Terminal(io.StringIO):
    """Answers a question, after doing something while it is being asked."""

    def __init__(self, answer, meanwhile=lambda: None):
        super().__init__(answer)
        self.meanwhile = meanwhile

    def isatty(self):
        return True

    def readline(self, *_):
        self.meanwhile()
        return super().readline()


def test_it_clears_health_and_leaves_the_counts(command, feed, sql, stored):
    check = "SELECT state, message LIKE '%streamer dismiss%' FROM streamer.health WHERE name = "
    assert sql(check + "'rejects'") == [("warning", True)]
    assert "streamer dismiss" in command("retry").stdout
    assert "Dismissed 8 rejected records." in command("dismiss", "--yes").stdout
    assert (stored(), totals(sql)) == ({}, (1, 1))
    assert sql(check + "'rejects'") == [("ok", False)]
    assert "no rejected record" in command("dismiss", "--source", "other").stdout


def test_sources_and_reasons_as_status_prints_them(command, feed, sql, stored):
    Path("clicks.csv").write_text("user,item,clicked\nu,i,1\nu,i,maybe\n")
    command("load", "interactions", "clicks.csv")
    [line] = [line for line in command("status").stdout.splitlines() if line.split()[:1] == ["2"]]
    reason = line.split("  interactions  ")[1].split("  ")[0]
    command("dismiss", "--reason", reason, "--yes")
    command("dismiss", "--source", "(files)", "--yes")
    assert stored() == {"interactions": 5, "other": 1}
    [(reason,)] = sql("SELECT DISTINCT reason FROM streamer.reject_reasons")
    command("dismiss", "--source", "other", "--reason", reason, "--yes")
    assert stored() == {"interactions": 5}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "Delete 8 rejected records for good? Nothing was changed"),
        (["--yes", "--source", "nope"], "--source names no topic or file"),
        (["--yes", "--source", ""], "--source names no topic or file"),
        (["--yes", "--reason", "nope"], "No reject has that --reason"),
        (["--yes", "--reason", ""], "No reject has that --reason"),
    ],
)
def test_nothing_is_deleted_by_mistake(command, feed, stored, flags, said):
    result = command("dismiss", *flags, check=False)
    assert (result.returncode, stored()) == (1, {"interactions": 7, "other": 1})
    assert said in result.stderr


def test_it_deletes_only_what_it_asked_about_and_asks_with_no_lock(command, feed, sql, stored):
    def meanwhile():
        feed.write([b"junk"])
        sql("UPDATE streamer_data.rejects SET reason = 'another' WHERE id = 1")
        sql("SET lock_timeout = '30s'; SELECT streamer.forget_user('nobody')")

    assert command("dismiss", stdin=Terminal("n\n"), check=False).returncode == 1
    assert "Dismissed 7" in command("dismiss", stdin=Terminal("y\n", meanwhile)).stdout
    assert stored() == {"interactions": 1, "other": 1}


def test_it_waits_for_a_user_being_forgotten(database, feed, sql, stored):
    groups = dismissal.find_rejects(database, None, None)
    with ThreadPoolExecutor() as pool, database.transaction() as connection:
        connection.exec_driver_sql("SELECT streamer.forget_user('nobody')")
        deleted = pool.submit(dismissal.dismiss, database, groups)
        eventually(lambda: sql(LOCK_WAITS), [(1,)])
        assert stored() == {"interactions": 7, "other": 1}
    assert deleted.result() == 8
