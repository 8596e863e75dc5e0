import json
import subprocess
import sys

from tests.support.counts import Feed, click


def test_rows_as_json(cli, database):
    Feed(database).write([click(), click(clicked=False), click(clicked=False), b"\xff"])
    query = "SELECT probability, 1, 2.5, '%', payload FROM item_probabilities, rejected_events"
    assert json.loads(cli("sql", query, "--json").stdout) == [
        {
            "probability": 1 / 3,
            "?column?": 1,
            "?column?_3": 2.5,
            "?column?_4": "%",
            "payload": "\\xff",
        }
    ]


def test_ids_are_shown_as_text(cli, database):
    Feed(database).write([click("[bold]红\x1b[2J\n"), click("=1+1")])
    assert cli("sql", "SELECT user_id, events FROM user_probabilities ORDER BY 1").stdout == (
        "user_id            events\n"
        "-----------------  ------\n"
        "=1+1                    1\n"
        "[bold]红\\x1b[2J\\n       1\n"
    )


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "streamer", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"kafka", "numba", "numpy", "polars", "pydantic", "sqlalchemy"}
