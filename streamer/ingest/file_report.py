"""What became of a file's rows, in `load` or `send`."""

from collections import Counter
from dataclasses import dataclass, field

from streamer.errors import InputError
from streamer.events.decoder import Decoder
from streamer.records import Decoded, Records
from streamer.sources.files.events import EventFile


@dataclass
class FileReport:
    # The column of each field, and the other choices that were made.
    mapping: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Rows that this run counted or sent.
    accepted: int = 0
    rejected: int = 0
    duplicates: int = 0
    forgotten: int = 0
    # The rows rejected for each reason, and the line of the first.
    reasons: Counter[str] = field(default_factory=Counter)
    first_lines: dict[str, int] = field(default_factory=dict)

    def add_reasons(self, records: Records, decoded: Decoded) -> None:
        for row, reason, _ in decoded.rejections:
            self.reasons[reason] += 1
            if reason not in self.first_lines:
                self.first_lines[reason] = int(records.offsets[row])


def require_a_good_row(file: EventFile, decoder: Decoder) -> None:
    """Read up to the first row that counts, so that a useless file leaves no trace."""
    report = FileReport()
    for records in file.runs():
        decoded = decoder.decode(records)
        if len(decoded.rejections) < len(records.values):
            return
        report.add_reasons(records, decoded)
    [(reason, _)] = report.reasons.most_common(1)
    raise InputError(
        f"No row can be read, so nothing was written. Line {report.first_lines[reason]}: {reason}."
        f" Check the columns ({describe_mapping(file.mapping())})."
    )


def describe_mapping(mapping: dict[str, str]) -> str:
    return ", ".join(f"{name} = {column!r}" for name, column in mapping.items())
