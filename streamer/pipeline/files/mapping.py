"""A file's flags and column names, as the `Topic` that decodes it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from streamer.config.topics import FIELDS, OUTCOMES, SourceKind, Topic
from streamer.errors import InputError
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.suggestion.categories import find_separator
from streamer.pipeline.suggestion.columns import (
    NO_COLUMN,
    ColumnChoice,
    MissingColumnsError,
    choose_columns,
)
from streamer.pipeline.suggestion.names import NAMES, REQUIRED, Names
from streamer.pipeline.suggestion.sample import Sample
from streamer.pipeline.suggestion.topics import field_options, flag_texts

# What `--like` does not hand on as an option.
_NOT_MEANING = {"name", "kind", "format", "fields", "each", "positive_rating"}
# Unless these are mapped, the decoder reads only what is plainly a boolean or a time.
_READ_LENIENTLY = ("available", "expires_at")
_AGAIN = ", and with --replace unless it is a snapshot."


class FileMapping(NamedTuple):
    topic: Topic
    choice: ColumnChoice
    notes: tuple[str, ...]
    # Whether products have no category only because no column has a usual name for it.
    lacks_category: bool

    def describe(self) -> dict[str, str]:
        """Each choice that decides what a row counts as, by its flag. Loads are compared by it."""
        each, fields = self.choice
        options = self.topic.model_dump(exclude_defaults=True, exclude=_NOT_MEANING)
        labels = {
            name.replace("_", "-"): ",".join(column.label for column in columns)
            for name, columns in fields.items()
        }
        return labels | ({"each": each.label} if each else {}) | flag_texts(options)


def all_options(options: FileOptions) -> dict[str, Any]:
    """The options other than columns, with those of `--like`."""
    like = (
        options.like.model_dump(exclude_defaults=True, exclude=_NOT_MEANING) if options.like else {}
    )
    if options.meaning.keys() & {"time_format", "date_order"}:
        like = {k: v for k, v in like.items() if k not in ("time_format", "date_order")}
    return like | dict(options.meaning)


def map_file(
    sample: Sample,
    kind: SourceKind,
    options: FileOptions,
    positive_rating: float | None,
    guess: bool = True,
) -> FileMapping:
    """Unless `guess`, the file has no fields but those that the options name."""
    for name in options.columns.keys() - {*FIELDS[kind], *["each"] * (kind == "interactions")}:
        raise InputError(f"--{name.replace('_', '-')} is not for {kind}: remove it.")
    meaning = all_options(options)
    given = _liked_columns(sample, kind, options) | dict(options.columns)
    if given.get("category_path", NO_COLUMN) != NO_COLUMN:
        given.setdefault("category", NO_COLUMN)
    has_outcome = any(given.get(name, NO_COLUMN) != NO_COLUMN for name in OUTCOMES)
    outcomes_are_set = has_outcome or "constant_type" in meaning
    if kind == "interactions" and not any(sample.names) and not given:
        raise MissingColumnsError(sample, "--user, --item and --clicked or --rating", 2)
    known = _known_names(sample, kind, outcomes_are_set) if guess else {n: [] for n in FIELDS[kind]}
    words = [word for name in ("impression", "click", "weights") for word in meaning.get(name, ())]
    choice = choose_columns(sample, known, REQUIRED[kind], given, words)
    if kind == "interactions" and "constant_type" not in meaning:
        _check_outcomes(sample, choice, given)

    settings = field_options(choice, outcomes_are_set=sample.is_table or (has_outcome and guess))
    for name in FIELDS[kind]:
        # In JSON, a key of the field's own name may first appear after the sample.
        unread = name in given or (sample.is_table and name not in _READ_LENIENTLY)
        if name not in choice.fields and unread:
            settings["fields"][name] = []
        elif name in _READ_LENIENTLY and name in choice.fields:
            settings["fields"][name] = [column.setting() for column in choice.fields[name]]
    if kind == "interactions":
        settings["positive_rating"] = positive_rating
    meaning |= _with_paths(sample, choice, meaning)
    settles = kind == "products" and guess
    lacks_category = settles and not {"category", "category_path"} & {*choice.fields, *given}
    notes = _settle_categories(sample, choice, lacks_category, meaning) if settles else ()
    topic = _checked_topic({"name": "file", "kind": kind} | settings | meaning)
    return FileMapping(topic, choice, notes, lacks_category)


def _settle_categories(
    sample: Sample, choice: ColumnChoice, lacks_category: bool, meaning: dict[str, Any]
) -> tuple[str, ...]:
    """Set `split_categories` in `meaning` where it is plain, and return notes on any doubt."""
    if lacks_category:
        return (
            "No column has a category's name, so each row is an offer. If one of"
            f" {sample.listing()} holds the category, load it again with --category{_AGAIN}",
        )
    if "split_categories" in meaning:
        if meaning["split_categories"] == NO_COLUMN:
            del meaning["split_categories"]
        return ()
    separator, is_sure = find_separator(sample, choice)
    if is_sure:
        meaning["split_categories"] = separator
    elif separator:
        return (
            f"A category cell with {separator!r} counts as one name. If it lists several, load it"
            f" again with --split-categories {separator!r}{_AGAIN}",
        )
    return ()


def _checked_topic(settings: Mapping[str, Any]) -> Topic:
    try:
        return Topic.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("topics of ", "")
        for name in (*Topic.model_fields, *OUTCOMES, "item"):
            problem = problem.replace(f"`{name}`", f"--{name.replace('_', '-')}")
        flag = f"--{str(first['loc'][0]).replace('_', '-')}: " if first["loc"] else ""
        raise InputError(f"{flag}{problem}.") from None


def _known_names(sample: Sample, kind: SourceKind, outcomes_are_set: bool) -> Names:
    known = dict(NAMES[kind])
    if kind == "interactions" and sample.is_table and "type" not in sample.names:
        # In such a table `id` is mostly a row number, which the next file repeats.
        known["id"] = known["id"][1:]
    return known | {name: [] for name in OUTCOMES if name in known and outcomes_are_set}


def _liked_columns(sample: Sample, kind: SourceKind, options: FileOptions) -> dict[str, str]:
    """The paths of the topic that `--like` names. An export may lack some of a field's."""
    if (topic := options.like) is None:
        return {}
    if topic.kind != kind:
        raise InputError(f"The topic {topic.name} holds {topic.kind}: pass --like with another.")
    each_text = options.columns.get("each", topic.each or NO_COLUMN)
    each = None if each_text == NO_COLUMN else sample.named("each", each_text)[0]
    mapped = topic.fields.model_dump(exclude_none=True)
    columns = {"each": each_text} if kind == "interactions" else {}
    for name, paths in topic.paths().items():
        if name in OUTCOMES and options.columns.keys() & OUTCOMES:
            continue
        present = [path for path in paths if sample.has(path, each)]
        if name in mapped or (present and name not in _READ_LENIENTLY):
            columns[name] = ",".join(present or paths) or NO_COLUMN
    return columns


def _check_outcomes(sample: Sample, choice: ColumnChoice, given: Mapping[str, str]) -> None:
    fields = choice.fields
    if not fields.keys() & OUTCOMES:
        missing = MissingColumnsError(sample, "--clicked, --rating or --type", 0)
        missing.args = (f"{missing} If every row is a click, pass --constant-type click.",)
        raise missing
    both = [fields[name][0] for name in ("clicked", "rating") if name in fields]
    is_plain_json = not sample.is_table and [c.label for c in both] == ["clicked", "rating"]
    if len(both) == 2 and not is_plain_json and not {"clicked", "rating"} <= given.keys():
        raise InputError(
            f"{' and '.join(map(sample.describe, both))} could each be the outcome: pass --clicked"
            " or --rating with the right one."
        )


def _with_paths(sample: Sample, choice: ColumnChoice, meaning: Mapping[str, Any]) -> dict[str, Any]:
    """`where` and `context`, with the path of each column that they name."""

    def paths(flag: str, *texts: str) -> list[str]:
        present = [text for text in texts if sample.has(text, choice.each)] or texts
        return [c.setting() for text in present for c in sample.named(flag, text, choice.each)]

    where, context = meaning.get("where", {}), meaning.get("context", {})
    return {
        "where": {paths("where", text)[0]: words for text, words in where.items()},
        "context": {name: paths("context", *texts) for name, texts in context.items()},
    }
