"""Write docs/sql.md from the comments in a fresh schema: python -m ops.sql_reference"""

import re
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.database.definitions import definition_files
from streamer.database.query import run_query
from streamer.features import migrate
from streamer.local.stack import local_stack

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "sql.md"

# Each topic, with a pattern for the paths of the files that define it, and how fresh it is.
_TOPICS = {
    "Counts and progress": (
        r"(clicks|pipeline)/sql/1",
        "These follow the last commit. A cycle adds [some heavy users](live.md#heavy-users), and"
        " moves [some clicks to their context](live.md#context).",
    ),
    "Click models": (
        r"clicks/sql/3",
        "The counts in a score follow the last commit. Fitted weights, the choice of model and the"
        " evaluations follow the last cycle.",
    ),
    "Recommendations": (
        r"clicks/lists/",
        "A user's likes and a product's availability follow the last commit. Fitted lists and"
        " their evaluations follow the last cycle.",
    ),
    "Categories": (
        r"catalogue/",
        "Products, word counts and matches follow the last commit. The tuning, the evaluations and"
        " suspect labels follow the last cycle.",
    ),
    "Health": (
        r"monitor/",
        "Tallies follow the last commit, heartbeats and lag the last few seconds, and the models'"
        " figures the last cycle.",
    ),
    "Administration": (
        r"",
        "A forgotten user leaves the counts at the commit, and the items' fitted weights at the"
        " next cycle.",
    ),
}

_INTRODUCTION = """\
# SQL reference

Schema `streamer` is the public interface, and needs no refresh step. Each topic says what follows
the last commit, and what follows the worker's last cycle. The tables behind it, in
`streamer_data`, are private and may change.

```sh
streamer sql "SELECT * FROM recommend('u1', 5)"    # here, names need no schema
streamer grant analyst                             # lets an existing role read
```

A role let in by `streamer grant` can use everything here but `rejected_events.payload` and the
functions that write. All of that works in a read-only transaction and on a replica. With `--edit`
it may also [edit the catalogue](catalogue.md#edits).

This page is generated from the SQL comments in each `sql/` folder, which `\\d+` and `\\df+` also
show in psql. After changing one, run `python -m ops.sql_reference`.
"""

_COLUMNS = """
SELECT relname, obj_description(c.oid, 'pg_class'), attname, format_type(atttypid, NULL),
       col_description(c.oid, attnum)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE relnamespace = 'streamer'::regnamespace ORDER BY relname, attnum
"""
_FUNCTIONS = """
SELECT proname, obj_description(oid, 'pg_proc'), pg_get_function_arguments(oid),
       pg_get_function_result(oid)
FROM pg_proc WHERE pronamespace = 'streamer'::regnamespace ORDER BY 1, 3
"""


class UndocumentedError(Exception):
    """A public view, column or function has no comment."""


def reference(database: Database) -> str:
    entries = dict([*_views(database), *_functions(database)])
    topics: dict[str, list[str]] = {topic: [] for topic in _TOPICS}
    for file in definition_files():
        source = file.read_text(encoding="utf-8")
        names = re.findall(r"COMMENT ON (?:VIEW|FUNCTION) streamer\.(\w+)", source)
        path = file.relative_to(ROOT / "streamer").as_posix()
        topic = next(topic for topic, (files, _) in _TOPICS.items() if re.match(files, path))
        topics[topic] += dict.fromkeys(names)
    parts = [_INTRODUCTION, "| Topic | Views and functions |\n|---|---|"]
    for topic, names in topics.items():
        parts.append(f"| {topic} | {', '.join(f'[`{name}`](#{name})' for name in names)} |")
    for topic, names in topics.items():
        parts.append(f"\n## {topic}\n\n{_TOPICS[topic][1]}")
        parts += [f"\n### {name}\n\n{entries[name]}" for name in names]
    return "\n".join(parts) + "\n"


def _views(database: Database) -> Iterator[tuple[str, str]]:
    for (view, comment), rows in groupby(run_query(database, _COLUMNS)[1], lambda row: row[:2]):
        lines = [_required(comment, view), "", "| Column | Type | Meaning |", "|---|---|---|"]
        for _, _, column, kind, meaning in rows:
            cell = _required(meaning, f"{view}.{column}").replace("|", "\\|")
            lines.append(f"| `{column}` | {_short(kind)} | {cell} |")
        yield view, "\n".join(lines)


def _functions(database: Database) -> Iterator[tuple[str, str]]:
    for name, rows in groupby(run_query(database, _FUNCTIONS)[1], lambda row: row[0]):
        forms = []
        for _, comment, arguments, result in rows:
            signature = _short(f"streamer.{name}({arguments})\n  RETURNS {result}")
            forms.append(f"```sql\n{signature}\n```\n\n{_required(comment, name)}")
        yield name, "\n\n".join(forms)


def _required(comment: str | None, name: str) -> str:
    if not comment:
        raise UndocumentedError(f"streamer.{name} has no COMMENT.")
    return comment


def _short(types: str) -> str:
    without_casts = re.sub(r"::[a-z ]+(\[\])?", "", types)
    return without_casts.replace("timestamp with time zone", "timestamptz")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        local_stack(Path(home), kafka=False) as stack,
        Database(stack.database_url or "") as database,
    ):
        migrate(database, Settings())
        PAGE.write_text(reference(database), encoding="utf-8")


if __name__ == "__main__":
    main()
