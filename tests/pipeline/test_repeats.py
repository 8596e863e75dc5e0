"""Repeats across topics and files, and taking back sources that overlap."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.errors import InputError
from streamer.features import WRITERS
from streamer.pipeline import screening
from streamer.pipeline.retraction import retract_sources
from tests.pipeline.files.reading import write
from tests.support.counts import Feed, click, totals


def export(name, days):
    rows = "".join(f"u{day},i,1,e{day}\n" for day in days)
    return write(f"user,item,clicked,event_id\n{rows}", name)


def advice(result):
    return shlex.split(result.stderr.split("`streamer ")[1].split("`")[0])


def test_one_id_covers_a_slate_and_each_of_its_events_counts_once(database, sql):
    slate = [click(user, item, id="request") for user in "uv" for item in "abc"]
    assert Feed(database, "web").write(slate * 2) == {"counted": 6, "duplicates": 6}
    assert Feed(database, "app").write([*slate, click(id="own")]) == {"counted": 1, "duplicates": 6}
    assert totals(sql) == (7, 7)


def test_parts_of_a_key_cannot_run_together(database):
    events = [click("a,b", "c", id="e"), click("a", "b,c", id="e"), click('a","b', "c", id="e")]
    assert Feed(database).write(events) == {"counted": 3}


def test_sources_that_race_count_each_event_once_and_note_the_overlap(database, sql, monkeypatch):
    monkeypatch.setattr(screening, "SLICE_ROWS", 40)
    events = [click(f"u{n}", id=f"e{n}") for n in range(300)]
    feeds = [Feed(database, name) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        tallies = list(pool.map(Feed.write, feeds, (events, events[::-1])))
    assert totals(sql) == (300, 300)
    winner, loser = feeds if tallies[0]["counted"] else feeds[::-1]
    with pytest.raises(InputError, match="would be lost"), database.transaction() as connection:
        retract_sources(connection, WRITERS, [winner.id])
    with database.transaction() as connection:
        retract_sources(connection, WRITERS, [loser.id])
        assert retract_sources(connection, WRITERS, [winner.id]) == {winner.id: 300}
    assert Feed(database, "c").write(events) == {"counted": 300}


def test_a_rolling_export_counts_once_and_no_unload_loses_an_event(command, sql):
    first, second = export("mon day.csv", [1, 2, 3]), export("tuesday.csv", [2, 3, 4])
    command("load", "interactions", first)
    assert "2 skipped for a repeated id" in command("load", "interactions", second).stdout
    refused = command("unload", first, check=False)
    assert "tuesday.csv delivered some of the same events" in refused.stderr
    assert totals(sql) == (4, 4)
    command(*advice(refused))
    command("load", "interactions", second)
    assert sql("SELECT user_id FROM streamer.user_probabilities ORDER BY 1") == [
        ("u2",),
        ("u3",),
        ("u4",),
    ]


def test_a_backfill_and_a_topic_that_overlap_both_ways_go_back_together(command, broker, sql):
    def produce(*days):
        broker.send(broker.interactions, [click(f"u{day}", id=f"e{day}") for day in days])
        command("consume", "--drain")

    produce(3)
    command("load", "interactions", backfill := export("backfill.csv", [1, 2, 3]))
    produce(2, 4)
    assert totals(sql) == (4, 4)
    refusals = [
        command(*words, "--yes", check=False)
        for words in (["unload", backfill], ["rebuild", broker.interactions])
    ]
    assert advice(refusals[0]) == advice(refusals[1])
    command(*advice(refusals[0]), "--yes")
    command("consume", "--drain")
    assert sql("SELECT user_id FROM streamer.user_probabilities ORDER BY 1") == [
        ("u2",),
        ("u3",),
        ("u4",),
    ]
