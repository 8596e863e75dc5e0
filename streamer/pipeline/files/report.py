"""What became of a file's rows, in `load` or `send`."""

from collections import Counter
from dataclasses import dataclass, field

from streamer.errors import InputError
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.type_words import refuse_unknown_words
from streamer.pipeline.suggestion.names import plain
from streamer.records import NEXT_LEVEL, Decoded, Records

_MAX_CATEGORIES = 100_000
_MAX_NOTES = 5


@dataclass
class FileReport:
    # The column of each field, and the other choices that were made.
    mapping: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    source_id: int = 0
    # The events or products that this command counted or sent.
    accepted: int = 0
    rejected: int = 0
    filtered: int = 0
    duplicates: int = 0
    forgotten: int = 0
    # The products that a snapshot removed.
    removed: int = 0
    # The rows rejected for each reason, and the line of the first.
    reasons: Counter[str] = field(default_factory=Counter)
    first_lines: dict[str, int] = field(default_factory=dict)
    # The spellings of each category, by its plain form.
    _spellings: dict[str, list[str]] = field(default_factory=dict)

    def add(self, records: Records, decoded: Decoded) -> None:
        named = (name for product in decoded.products for name in product.categories or ())
        for category in dict.fromkeys(named):
            self._note_look_alike(category.replace(NEXT_LEVEL, " > "))
        for row, reason, _ in decoded.rejections:
            self.reasons[reason] += 1
            if reason not in self.first_lines:
                self.first_lines[reason] = int(records.offsets[row])

    def _note_look_alike(self, category: str) -> None:
        if len(self._spellings) > _MAX_CATEGORIES or len(self.notes) >= _MAX_NOTES:
            return
        spellings = self._spellings.setdefault(plain(category), [])
        if category not in spellings:
            spellings.append(category)
            if len(spellings) > 1:
                self.notes.append(f"{spellings[0]!r} and {category!r} count as two categories.")


def check_file(file: EventFile) -> None:
    """Read up to the first row that counts, so that a useless file leaves no trace."""
    if "rating" in file.mapping.choice.fields and file.mapping.topic.positive_rating is None:
        raise InputError(
            "The file has ratings: pass --positive-rating with the lowest one that counts as"
            " positive."
        )
    refuse_unknown_words(file)
    report = FileReport()
    for records, decoded, _ in file.pieces():
        if len(decoded.rejections) < len(records.values):
            return
        report.add(records, decoded)
    [(reason, _)] = report.reasons.most_common(1)
    raise InputError(
        f"No row can be read, so nothing was written. Line {report.first_lines[reason]}: {reason}."
        f" Check the columns ({describe_mapping(file.mapping.describe())})."
    )


def describe_mapping(mapping: dict[str, str]) -> str:
    return ", ".join(f"{name} = {column!r}" for name, column in mapping.items())
