"""What a file's first rows would count as, and the flags with which to load it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from streamer.config.topics import FIELDS, SourceKind
from streamer.errors import InputError
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.reading.data_file import DataFile, open_data_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.files.report import check_file
from streamer.pipeline.files.type_words import all_words, suggested_options
from streamer.pipeline.suggestion.columns import MissingColumnsError
from streamer.pipeline.suggestion.topics import as_flags, flag_texts
from streamer.pipeline.verdicts import Verdict, verdicts_of


class FileInspection(NamedTuple):
    kind: SourceKind
    mapping: dict[str, str]
    notes: list[str]
    verdicts: list[Verdict]
    # Why `load` would refuse the file with the flags that were given.
    refusal: str | None
    # Flags that load it, and their verdicts.
    suggestion: tuple[str, list[Verdict]] | None


def inspect_file(
    paths: Sequence[Path],
    kind: SourceKind | None,
    options: FileOptions,
    positive_rating: float | None,
    rows: int,
) -> FileInspection:
    """The rows are the first file's. The flags suit the words in all the files."""
    with open_data_file(paths[0], options) as data:
        file = better = _opened(data, kind, options, positive_rating)
        kind = file.mapping.topic.kind
        words = all_words(file)
        for path in paths[1:] if words else ():
            with suppress(InputError), open_data_file(path, options) as other:
                words |= all_words(EventFile(other, kind, options, positive_rating))
        if suggested := suggested_options(file, words):
            options = replace(options, meaning={**options.meaning, **suggested})
            better = EventFile(data, kind, options, positive_rating)
        suggestion = None if _refusal(better) else (_flags(better, options), _judge(better, rows))
        verdicts = _judge(file, rows)
        return FileInspection(
            kind, file.describe(), file.notes, verdicts, _refusal(file), suggestion
        )


def _opened(
    data: DataFile, kind: SourceKind | None, options: FileOptions, positive_rating: float | None
) -> EventFile:
    """The file as the first kind for which it has the columns."""
    kind = kind or (options.like.kind if options.like else None)
    named = options.columns.keys() - {"each"}
    kinds = [kind] if kind else [one for one, fields in FIELDS.items() if named <= set(fields)]
    errors = []
    for one in kinds or FIELDS:
        try:
            return EventFile(data, one, options, positive_rating)
        except MissingColumnsError as error:
            errors.append(error)
    raise min(errors, key=lambda error: error.count)


def _refusal(file: EventFile) -> str | None:
    try:
        check_file(file)
    except InputError as error:
        return str(error)
    return None


def _judge(file: EventFile, rows: int) -> list[Verdict]:
    verdicts: list[Verdict] = []
    for records, decoded, _ in file.pieces():
        last = records.offsets[:rows][-1]
        verdicts += [one for one in verdicts_of(records, decoded) if one.offset <= last]
        if (rows := rows - len(records.offsets)) <= 0:
            break
    return verdicts


def _flags(file: EventFile, options: FileOptions) -> str:
    """Every choice written out, so that the command reads a later export alike."""
    given = {name: getattr(options, name) for name in ("delimiter", "quoting", "sheet")}
    given["other_types"] = options.meaning.get("other_types")
    off = {name: text for name, text in options.columns.items() if text == "none"}
    texts = flag_texts(off | {name: value for name, value in given.items() if value})
    header = {None: "", True: " --header", False: " --no-header"}[options.header]
    texts |= file.describe()
    # No flag but --like can say this.
    if texts.pop("debezium", None) and options.like:
        texts["like"] = options.like.name
    return as_flags(texts) + header
