"""The README's examples, run as they are written, and the docs' links."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import STREAMER, environment, eventually
from tests.support.postgres import query

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def block(language):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    [found] = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    return found


@pytest.mark.system
def test_the_examples_give_what_the_readme_shows(up, addresses):
    def shell(command):
        command = command.replace("ops/run", shlex.join(STREAMER))
        return subprocess.check_output(command, shell=True, env=environment(addresses), text=True)

    url = up().addresses["database_url"]
    _, produce, ask = re.split(r"^\$ ", block("console"), flags=re.MULTILINE)
    shell(produce)
    question, _, answer = ask.partition("\n")
    eventually(lambda: shell(question), answer)

    results = [query(url, statement) for statement in block("sql").splitlines()]
    assert 0.5 <= results[0][0][0] < 1
    assert results[-1] == [(1,)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
