"""The recipes in the manual, run through the real commands, broker and database."""

import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("recipe", PAGE.split("\n## ")[1:], ids=lambda text: text.split("\n")[0])
def test_a_recipe_gives_what_it_shows(recipe, broker, command, sql):
    topic = broker.create()
    recipe = recipe.replace(re.search(r'name = "(.*)"', recipe)[1], topic)
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL))
    Path("streamer.toml").write_text(blocks["toml"])
    Path("history.csv").write_text(blocks.get("csv", ""))
    broker.send(topic, [text.encode() for text in re.split(r"\n(?=\{)", blocks["json"])])
    for step in blocks["console"].split("$ streamer ")[1:]:
        arguments, _, shown = step.partition("\n")
        ran = command(*shlex.split(arguments), interactions_topic=None, products_topic=None)
        assert ran.stdout == shown or not arguments.startswith("sql")
    assert sql("SELECT reason FROM streamer.rejected_events") == []
