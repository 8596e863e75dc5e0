import json

import pytest

from tests.clicks.planted import records, tastes

SERVING = "SELECT model, pinned FROM streamer.serving_model"


def test_evaluate_prints_and_stores_a_sweep(feed, cli, sql):
    feed.write(records(tastes()))
    sweep = "--models", "SPM, plsa_plain", "--communities", "1,2", "--repeats", "2"
    table = cli("evaluate", *sweep).stdout
    rows = sql(
        "SELECT model, parameters, auc FROM streamer.evaluations WHERE protocol = 'paper'"
        " ORDER BY model, parameters"
    )
    assert [row[:2] for row in rows] == [
        ("plsa_plain", {"communities": 1}),
        ("plsa_plain", {"communities": 2}),
        ("spm", {}),
    ]
    assert f"plsa_plain z=2  {rows[1][2]:.4f}" in table
    assert sql("SELECT command, state FROM streamer.model_runs") == [("evaluate", "finished")]
    assert sql("SELECT streamer.plsa_score('u1', 'i1')") == [(None,)]


def test_evaluate_as_json(feed, cli, one):
    feed.write(records(tastes(1000)))
    [row] = json.loads(cli("evaluate", "--protocol", "time", "--models", "spm", "--json").stdout)
    assert (row["auc"], row["test_events"]) == (one("SELECT auc FROM streamer.evaluations"), 300)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--models", "plas"], "did you mean `plsa`?"),
        (["--communities", "0,x"], "whole numbers"),
        (["--models", "spm", "--communities", "2"], "None of these models has communities"),
        (["--protocol", "time", "--repeats", "3"], "only one split"),
    ],
)
def test_evaluate_names_a_bad_argument(cli, arguments, message):
    result = cli("evaluate", *arguments, check=False)
    assert (result.returncode, message in result.stderr) == (1, True)


def test_a_pin_holds_until_it_is_lifted(feed, pin, cycle, sql):
    feed.write(records(tastes(3000, 60, 30)))
    assert "until the worker has fitted it" in pin("factors")
    assert sql(SERVING) == [("smoothed", "factors")]
    cycle()
    assert sql(SERVING) == [("factors", "factors")]
    assert "serves now" in pin("smoothed")
    cycle()
    assert sql(SERVING) == [("smoothed", "smoothed")]
    pin("auto")
    cycle()
    assert sql(SERVING) == [("live", None)]
