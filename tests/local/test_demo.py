"""`streamer demo`, as a new user runs it."""

import re
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.commands import eventually
from tests.support.processes import alive, descendants
from tests.support.servers import need_kafka

pytestmark = pytest.mark.system


def rows(output):
    return [re.split(r" *│ *", line.strip(" │")) for line in output.splitlines() if "│" in line]


def test_it_counts_through_kafka_whatever_the_users_settings(cli, home, tmp_path):
    need_kafka()
    (tmp_path / "streamer.toml").write_text('interactions_topic = "mine"')
    result = cli("demo", database_url="postgresql://127.0.0.1:1/mine")
    assert "Counted 300,000 ad events, 2,000 products and 200 offers through Kafka" in result.stdout
    assert result.stderr == ""
    assert not home.exists()

    table = rows(result.stdout)
    # The remark under the scores must stay true.
    u4, u5 = (list(map(float, row[1:])) for row in table if row[0] in ("u4", "u5"))
    assert [second > first for first, second in zip(u4, u5, strict=True)] == [False, True, True]
    trending, *stories = (row for row in table if row[0].startswith("story"))
    assert trending[0] == "story1"
    (_, breaking), (all_time, fading), _ = (list(map(float, row[1:])) for row in stories[-3:])
    assert breaking > all_time > 2 * fading
    rates = [float(row[1]) for row in table if row[0] in ("1", "2", "3", "4")]
    assert len(rates) == 4
    assert rates == sorted(rates, reverse=True)
    at = table.index(["Helium party balloons"])
    assert [row[1] for row in table[at + 1 : at + 3]] == ["Laptops", "Coffee Machines"]
    best = {row[0]: row[1] for row in reversed(table) if row[0].startswith("Lenovo")}
    assert best == {"Lenovo": "Laptops", "Lenovo 4G no contract": "Phones"}
    auc = {row[0]: float(row[1]) for row in table if row[0] in ("item_rate", "spm", "plsa")}
    assert auc["plsa"] > auc["spm"] > auc["item_rate"]


def test_without_maven_it_reads_files_and_can_stay(spawn, command, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        demo = spawn("demo", "--stay")
    eventually(lambda: "--home" in demo.log.read_text() or demo.poll(), seconds=240)
    output = demo.log.read_text()
    assert len(re.findall(r"^No Kafka, .*install", output, re.MULTILINE)) == 1
    assert "offers from files" in output
    with urlopen(re.search(r"http://\S+", output)[0]) as page:
        assert page.status == 200
    home = re.search(r"--home (\S+)", output)[1]
    question = "SELECT CASE WHEN events > 300000 THEN 'grown' END FROM totals"
    eventually(lambda: "grown" in command("sql", question, home=home).stdout)
    filled = (
        "SELECT placed > 100 AND waiting > 0 AND EXISTS (TABLE context_rates)"
        " AND EXISTS (TABLE heavy_users) AS filled FROM product_totals"
    )
    assert "True" in command("sql", filled, home=home).stdout

    started = descendants(demo)
    demo.terminate()
    assert demo.wait() == 0
    assert alive(started) == []
    assert not Path(home).exists()
