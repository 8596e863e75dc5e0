"""What only a whole column of times can tell. An ambiguous one is never guessed."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

from streamer.config.topics import DateOrder
from streamer.errors import InputError
from streamer.pipeline.decode.documents import BadValueError
from streamer.pipeline.decode.times import YEAR_LAST, as_time_us
from streamer.pipeline.files.reading.options import Chunk

Cells = Iterator[tuple[Chunk, list[object]]]

# Days since 1900, for the years 1982 to 2064.
_SERIAL_DAYS = re.compile(r"[345][0-9]{4}([.,][0-9]+)?")
# The formats that a compact date may have, by its number of digits.
_COMPACT_FORMATS = {
    6: ("%y%m%d",),
    8: ("%Y%m%d", "%y%m%d%H", "%d%m%Y", "%m%d%Y"),
    10: ("%Y%m%d%H", "%y%m%d%H%M"),
    12: ("%Y%m%d%H%M", "%y%m%d%H%M%S"),
    14: ("%Y%m%d%H%M%S",),
    17: ("%Y%m%d%H%M%S%f",),
}
_COMPACT_YEARS = range(1950, 2069)
_EARLIEST_EPOCH_US = 400_000_000 * 10**6
_DAY_US = 86_400 * 10**6


def check_times(cells: Cells) -> DateOrder | None:
    """The order of day and month that the file's dates prove, if they need one.

    It reads past the first times only where those leave a doubt.
    """
    texts = _distinct_texts(cells)
    first = next(filter(None, texts), {})
    numbers = {text: line for text, line in first.items() if re.fullmatch(r"[0-9.,]+", text)}
    if numbers and all(map(_SERIAL_DAYS.fullmatch, numbers)):
        text, line = next(iter(numbers.items()))
        raise InputError(
            f"The time {text!r} on line {line} looks like a spreadsheet's serial date: format the"
            " column as dates and save it again, or pass --time none."
        )
    if any(map(YEAR_LAST.fullmatch, first)):
        return _proved_order(chain([first], texts))
    _refuse_compact(chain([numbers], texts))
    return None


def _distinct_texts(cells: Cells) -> Iterator[dict[str, int]]:
    """For each chunk, its times with the line on which each first stands."""
    for chunk, values in cells:
        lines = dict(zip(reversed(values), reversed(chunk.lines.tolist()), strict=True))
        yield {
            str(value).strip().removesuffix(".0"): lines[value]
            for value in dict.fromkeys(values)
            if value is not None
        }


def _proved_order(chunks: Iterable[dict[str, int]]) -> DateOrder:
    example = ""
    proved: set[DateOrder] = set()
    for texts in chunks:
        for found in filter(None, map(YEAR_LAST.fullmatch, texts)):
            example = example or f"{found.string!r} on line {texts[found.string]}"
            # With a year of two digits, the year could also come first.
            if len(found["y"]) == 4 and (int(found["a"]) > 12) != (int(found["b"]) > 12):
                proved.add("dmy" if int(found["a"]) > 12 else "mdy")
    if len(proved) != 1:
        raise InputError(
            f"The date {example} is ambiguous, as the file does not settle whether the day or the"
            " month comes first: pass --date-order dmy or mdy."
        )
    return proved.pop()


def _refuse_compact(chunks: Iterable[dict[str, int]]) -> None:
    """Refuse numbers that all read as dates, where as epochs some lie before 1983 or ahead."""
    example = ""
    for texts in chunks:
        for text in filter(str.isdigit, texts):
            if (layout := _compact_format(text)) is None:
                return
            if not example and not _is_likely_time(text):
                example = f"{text!r} on line {texts[text]} could be a date written as {layout}"
        if not example:
            return
    raise InputError(
        f"The time {example}, or an epoch number: pass --time-format with the right format, or"
        " --time none."
    )


def _compact_format(text: str) -> str | None:
    for layout in _COMPACT_FORMATS.get(len(text), ()):
        with suppress(ValueError):
            moment = datetime.strptime(text, layout)
            if moment.year in _COMPACT_YEARS and moment.strftime(layout).startswith(text):
                return layout
    return None


def _is_likely_time(text: str) -> bool:
    """Whether the decoder reads it as a time at which an event could have happened."""
    try:
        time_us = as_time_us(text) or 0
    except BadValueError:
        return False
    is_date = len(text) in (8, 14) and text.startswith(("19", "20"))
    return is_date or _EARLIEST_EPOCH_US <= time_us <= time.time_ns() // 1000 + _DAY_US
