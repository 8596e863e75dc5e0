"""The words in a file's column `type`, and whether the flags say what each one means."""

from collections import Counter
from typing import Any

from streamer.config.paths import EACH, POSITION, parse_path
from streamer.config.topics import OUTCOMES, Topic, as_word
from streamer.errors import InputError
from streamer.pipeline.decode.documents import pick
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.mapping import all_options
from streamer.pipeline.suggestion.sample import Sample, list_of
from streamer.pipeline.suggestion.topics import as_flags, flag_texts, type_words
from streamer.pipeline.suggestion.words import meaning, word_options

_MAX_WORDS = 1000
_SHOWN_WORDS = 5


def refuse_unknown_words(file: EventFile) -> None:
    """Counting only the clicks of a file of views and clicks would give wrong rates."""
    if file.is_old or not (unknown := _unknown_words(file)):
        return
    shown = ", ".join(repr(word[:40]) for word in unknown[:_SHOWN_WORDS])
    options = suggested_options(file, all_words(file))
    example = f" This may fit: {as_flags(flag_texts(options))}" if options else ""
    raise InputError(
        f"The type {shown} is neither an impression nor a click: name each word with"
        f" --impression, --click or --weights, or pass --other-types filter.{example}"
    )


def all_words(file: EventFile) -> set[str | None]:
    """The words of the whole file, with None if a sampled row has none."""
    if not _has_only_type(file):
        return set()
    words = set(type_words(file.sample, file.mapping.choice))
    for column in file.mapping.choice.fields["type"]:
        for _, cells in () if list_of(column) else file.table.cells(column.path):
            words |= {str(cell) for cell in set(cells) - {None, ""}}
            if len(words) > _MAX_WORDS:
                return words
    return words


def suggested_options(file: EventFile, words: set[str | None]) -> dict[str, Any] | None:
    """Options for these words, if the mapping would reject some of them."""
    topic = file.mapping.topic
    is_open = "other_types" not in all_options(file.options) and len(words) <= _MAX_WORDS
    if is_open and not all(_is_named(word, topic) for word in words if word):
        return word_options(words, topic)
    return None


def _has_only_type(file: EventFile) -> bool:
    return file.mapping.choice.fields.keys() & OUTCOMES == {"type"}


def _is_named(word: str, topic: Topic) -> bool:
    return as_word(word) in map(as_word, (*topic.impression, *topic.click, *topic.weights))


def _unknown_words(file: EventFile) -> list[str]:
    """The sample's words that would be rejected, if they are more than stray junk."""
    if "other_types" in all_options(file.options) or not _has_only_type(file):
        return []
    topic, choice = file.mapping.topic, file.mapping.choice
    words = Counter(filter(None, type_words(_wanted_sample(file), choice)))
    unknown = {word: count for word, count in words.most_common() if not _is_named(word, topic)}
    matters = any(map(meaning, unknown)) or 2 * sum(unknown.values()) > words.total()
    return list(unknown) if matters else []


def _wanted_sample(file: EventFile) -> Sample:
    """The sample without the records that `where` filters whole."""
    documents = file.sample.documents
    for text, values in file.mapping.topic.where.items():
        if (path := parse_path(text))[0] not in (EACH, POSITION):
            wanted = set(map(as_word, values))
            documents = [one for one in documents if as_word(pick(one, path)) in wanted]
    is_whole = documents is file.sample.documents
    return file.sample if is_whole else Sample(documents, file.table.columns)
