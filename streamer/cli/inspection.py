"""What `streamer inspect` shows of a topic or a file."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamer.cli import files
from streamer.cli.flags import Settings
from streamer.cli.output import as_text, print_json, print_table
from streamer.cli.wiring import addressed

if TYPE_CHECKING:
    from streamer.config.topics import SourceKind
    from streamer.pipeline.verdicts import Verdict

_SHOWN_RECORDS = 20
_SHOWN_CHARACTERS = 160


def show_topic(
    settings: Settings, topic: str, kind: "SourceKind | None", records: int, as_json: bool
) -> None:
    from streamer.pipeline.kafka.inspection import inspect_topic
    from streamer.pipeline.suggestion.topics import as_toml

    with addressed(settings, database=False, kafka=True) as settings:
        found = inspect_topic(settings, topic, kind, records)
    toml = as_toml(found.suggestion[0]) if found.suggestion else None
    if as_json:
        print_json({"kind": found.topic.kind, "records": _rows(found.verdicts), "suggestion": toml})
        return
    if not found.verdicts:
        print(f"{topic} holds no records.")
        return
    _print_verdicts(found.verdicts, found.topic.kind, ("partition", "offset"))
    if found.needs_registry:
        print("Some records look like Avro or Protobuf: set STREAMER_SCHEMA_REGISTRY_URL.")
    elif found.suggestion:
        print(f"\nWith this in streamer.toml: {_totals(found.suggestion[1])}.\n\n{toml}")
        if found.suggestion[0].other_types == "filter":
            print("# Words that the sample lacks are filtered too: add any that should count.")
    elif not found.configured:
        print("`consume` does not read this topic yet: add it to [[topics]] in streamer.toml.")


def show_file(
    settings: Settings,
    path: Path,
    kind: "SourceKind | None",
    records: int,
    as_json: bool,
    flags: dict[str, Any],
) -> None:
    from streamer.pipeline.files.folders import data_files
    from streamer.pipeline.files.inspection import inspect_file
    from streamer.pipeline.files.report import describe_mapping

    options = files.file_options(settings, flags)
    # A folder's smallest files may have no rows.
    paths = sorted(data_files([path]), key=lambda one: -one.stat().st_size if one.exists() else 0)
    found = inspect_file(paths, kind, options, files.threshold(settings, options), records)
    command = None
    if found.suggestion:
        command = f"streamer load {found.kind} {shlex.quote(str(path))} {found.suggestion[0]}"
    if as_json:
        details = {name: getattr(found, name) for name in ("mapping", "notes", "refusal")}
        rows = _rows(found.verdicts)
        suggestion = command and as_text(command)
        print_json({"kind": found.kind, "records": rows, "suggestion": suggestion, **details})
        return
    shown = [f"The rows are from {paths[0]}."] if paths[0] != path else []
    print(
        *map(as_text, (*shown, *found.notes)),
        f"Columns: {describe_mapping(found.mapping)}\n",
        sep="\n",
    )
    _print_verdicts(found.verdicts, found.kind, ("line",))
    if found.refusal:
        print(as_text(f"`load` would refuse it. {found.refusal}"))
    if found.suggestion:
        print(f"\nWith this command: {_totals(found.suggestion[1])}.\n\n{as_text(command)}")


def _rows(verdicts: "list[Verdict]") -> list[dict[str, object]]:
    names = ("partition", "offset", "result", "detail")
    return [dict(zip(names, verdict, strict=False)) for verdict in verdicts]


def _print_verdicts(verdicts: "list[Verdict]", kind: str, places: tuple[str, ...]) -> None:
    # Each kind of result and each reason is shown once before any is shown again.
    seen: Counter[str] = Counter()
    ranked = []
    for index, verdict in enumerate(verdicts):
        seen[sort := verdict.detail.partition(":")[0]] += 1
        ranked.append((seen[sort], index))
    shown = [verdicts[i] for i in sorted(i for _, i in sorted(ranked)[:_SHOWN_RECORDS])]
    print_table(
        (*places, "result", "as, or why not"),
        [(*one[2 - len(places) : 3], one.detail[: 2 * _SHOWN_CHARACTERS]) for one in shown],
    )
    print(f"\nAs {kind}: {_totals(verdicts)}.")
    rejected = [verdict for verdict in verdicts if verdict.result == "rejected"]
    if rejected and rejected[0].value:
        print(f"The first rejected record starts: {as_text(rejected[0].value[:_SHOWN_CHARACTERS])}")


def _totals(verdicts: "list[Verdict]") -> str:
    results = Counter(verdict.result for verdict in verdicts)
    return ", ".join(f"{results[name]:,} {name}" for name in ("counted", "rejected", "filtered"))
