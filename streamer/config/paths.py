"""Where a field is in a record: `a.b`, `a[0].b`, `a[key=sku].b`, `@key`, `@header.name`."""

import re
from typing import NamedTuple

KEY = "@key"
HEADER = "@header"


class Where(NamedTuple):
    """The first element of a list whose field `name` is `text`."""

    name: str
    text: str


Step = str | int | Where
FieldPath = tuple[Step, ...]

_STEP = re.compile(
    r"""(?: ^ | (?<=.)\. ) (?: "(?P<quoted>[^"]+)" | (?P<name>[^."\[\]]+) )
      | (?<=.) \[ (?: (?P<index>[0-9]{1,6}) | (?P<field>[^=\]]+) = (?P<text>[^\]]+) ) \]""",
    re.VERBOSE,
)


def parse_path(text: str) -> FieldPath:
    if text.startswith(f"{HEADER}."):
        return HEADER, text.removeprefix(f"{HEADER}.")
    # People who know JSONPath start with its root.
    text = text.removeprefix("$.")
    steps: list[Step] = []
    position = 0
    while found := _STEP.match(text, position):
        position = found.end()
        if found["index"]:
            steps.append(int(found["index"]))
        elif found["field"]:
            steps.append(Where(found["field"].strip(), found["text"].strip(" '\"")))
        else:
            steps.append(found["quoted"] or found["name"])
    if not steps or position < len(text) or steps[0] == HEADER:
        raise ValueError(
            f"`{text}` is no path: write it like a.b, a[0].b, a[key=sku].b, @key or @header.name"
        )
    return tuple(steps)


def path_text(path: FieldPath) -> str:
    """What `parse_path` reads as this path."""
    parts = []
    for step in path:
        if isinstance(step, Where):
            parts.append(f"[{step.name}={step.text}]")
        elif isinstance(step, int):
            parts.append(f"[{step}]")
        else:
            parts.append(f'."{step}"' if re.search(r"[.\[\]]", step) else f".{step}")
    return "".join(parts).removeprefix(".")
