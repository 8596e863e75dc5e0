"""The guide to offers, run from start to end through the real commands, broker and database."""

import re
import shlex
from pathlib import Path

from tests.catalogue.test_assignments import messages
from tests.support.in_process import command as command

PAGE = (Path(__file__).parents[2] / "docs" / "guides" / "offers.md").read_text(encoding="utf-8")


def test_the_guide_gives_what_it_shows(broker, command):
    topic = broker.create()
    page = PAGE.replace('"assignments"', f'"{topic}"')
    for before, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
        if kind != "console":
            Path(re.search(r"Save this as `(.*?)`", before)[1]).write_text(block)
            continue
        for step in block.split("$ streamer ")[1:]:
            arguments, _, shown = step.partition("\n")
            assert command(*shlex.split(arguments)).stdout == shown or not shown, arguments
    assert messages(broker, topic).keys() == {"o1", "o2"}
