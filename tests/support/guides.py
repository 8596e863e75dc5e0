"""Runs a guide of the manual from start to end, through the real commands."""

import re
import shlex
from pathlib import Path


def read_guide(name):
    return (Path(__file__).parents[2] / "docs" / "guides" / f"{name}.md").read_text(
        encoding="utf-8"
    )


def follow(page, command):
    """Save each file that the page shows, and run each command. What it shows must be printed."""
    for before, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
        if kind != "console":
            Path(re.search(r"Save this as `(.*?)`", before)[1]).write_text(block)
            continue
        for step in block.split("$ streamer ")[1:]:
            arguments, _, shown = step.partition("\n")
            printed = command(*shlex.split(arguments)).stdout
            assert printed == (shown or printed), arguments
