"""A topic's settings, from the columns that were chosen for it."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from streamer.config.topics import OUTCOMES, Topic
from streamer.errors import InputError
from streamer.pipeline.decode.documents import embedded
from streamer.pipeline.suggestion.categories import find_separator
from streamer.pipeline.suggestion.columns import ColumnChoice, choose_columns
from streamer.pipeline.suggestion.names import NAMES, REQUIRED
from streamer.pipeline.suggestion.sample import Sample
from streamer.pipeline.suggestion.words import word_options


def suggest_topic(base: Topic, documents: list[object]) -> Topic | None:
    """`base` gives the name, the kind and the format. None if a needed field is not plain."""
    found = [document for document in documents if isinstance(document, dict)]
    debezium = base.kind == "products" and any({"op", "after"} <= set(one) for one in found)
    sample = Sample(changed_rows(found) if debezium else found)
    try:
        choice = choose_columns(sample, NAMES[base.kind], REQUIRED[base.kind])
    except InputError:
        return None
    options: dict[str, Any] | None = {}
    if base.kind == "interactions":
        outcomes = [name for name in OUTCOMES if name in choice.fields]
        for name in outcomes[1:]:
            del choice.fields[name]
        if outcomes[:1] == ["type"]:
            options = word_options(type_words(sample, choice), base)
        elif not outcomes:
            return None
    elif (found_separator := find_separator(sample, choice))[1]:
        options = {"split_categories": found_separator[0]}
    if options is None:
        return None
    kept = base.model_dump(include={"name", "kind", "format", "positive_rating"})
    return Topic.model_validate(kept | options | field_options(choice) | {"debezium": debezium})


def changed_rows(documents: list[Any]) -> list[object]:
    """The rows in Debezium's change events. MongoDB's are JSON inside a text."""
    rows = [document.get("after") for document in documents if isinstance(document, dict)]
    return [embedded(row) if isinstance(row, str) else row for row in rows]


def type_words(sample: Sample, choice: ColumnChoice) -> list[str | None]:
    """The word of each sampled event, or None for a record that has none."""
    words: list[str | None] = []
    seen: set[int] = set()
    for column in choice.fields["type"]:
        words += [
            str(word) for index, word in sample.values.get(column.path, ()) if index not in seen
        ]
        seen |= sample.filled(column)
    return words + [None] * (len(sample.documents) - len(seen))


def field_options(choice: ColumnChoice, outcomes_are_set: bool = False) -> dict[str, Any]:
    """`each` and `fields`, without the fields that are at their own names."""
    paths = {name: [column.setting() for column in cols] for name, cols in choice.fields.items()}
    moved = {name for name, texts in paths.items() if texts != [name] or name == "category_path"}
    # Mapping one outcome turns off the others, so all or none are written.
    if outcomes_are_set or moved.intersection(OUTCOMES):
        moved.update(OUTCOMES)
    fields = {name: texts for name, texts in paths.items() if name in moved}
    return {"fields": fields, "each": choice.each and choice.each.setting()}


def as_toml(topic: Topic) -> str:
    options = topic.model_dump(exclude_defaults=True)
    fields = options.pop("fields", {})
    lines = ["[[topics]]", *_assignments(options)]
    if fields:
        lines += ["", "[topics.fields]"]
        lines += _assignments({k: v[0] if len(v) == 1 else v for k, v in fields.items()})
    return "\n".join(lines)


def _assignments(values: Mapping[str, object]) -> Iterator[str]:
    return (f"{name} = {_toml(value)}" for name, value in values.items())


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(k)} = {_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False)


def flag_texts(options: Mapping[str, Any]) -> dict[str, str]:
    """A topic's options as the flags that a file takes, by the flag's name."""

    def text(value: object) -> str:
        if isinstance(value, dict):
            lists = {k: v if isinstance(v, list | tuple) else [v] for k, v in value.items()}
            return ",".join(f"{key}={text(one)}" for key in sorted(lists) for one in lists[key])
        if isinstance(value, list | tuple):
            return ",".join(sorted(map(text, value)))
        return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return {name.replace("_", "-"): text(value) for name, value in options.items()}


def as_flags(texts: Mapping[str, str]) -> str:
    return " ".join(f"--{name} {shlex.quote(text)}" for name, text in texts.items())
