"""What one value means as a time. An ambiguous date is never guessed.

Each error's message follows the name of the field.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from streamer.config.topics import EXAMPLE_TIME, DateOrder
from streamer.pipeline.decode.documents import BadValueError, Unusable
from streamer.pipeline.decode.logical import EPOCH
from streamer.pipeline.decode.values import NUMBER, refuse_base64

# An epoch number below each bound is in seconds, milliseconds or microseconds: until the year 5138.
EPOCH_UNITS_US = ((10**11, 1_000_000), (10**14, 1000), (10**17, 1))
# These are from 2001 on. A smaller number could as well be in .NET's ticks.
EPOCH_NANOSECONDS = range(10**18, 10**19)
# These read as 20240501 and 20240501093000. As epoch numbers they would be in 1970 or after 2500.
COMPACT_DATES = (range(19 * 10**6, 21 * 10**6), range(19 * 10**12, 21 * 10**12))
_MICROSECOND = timedelta(microseconds=1)
TIME_RANGE_US = range((datetime(1900, 1, 1, tzinfo=UTC) - EPOCH) // _MICROSECOND, 10**17)

# Go and .NET write an unset time as the start of the year 1. The last number is Go's UnixNano.
_YEAR_ONE = -62_135_596_800
_UNSET_NUMBERS = (_YEAR_ONE, _YEAR_ONE * 10**3, _YEAR_ONE * 10**6, -6_795_364_578_871_345_152)
_UNSET_WORDS = {"", "null", "na", "n/a", "nat", "\\n", "0000-00-00", "0000-00-00 00:00:00"}
# As seconds, these are in January 1970. Debezium writes a DATE so, as days, where it has no schema.
DAY_COUNTS_US = range(10**10, 10**11)
DAY_COUNT = (
    "is too small for an epoch time: if it is a DATE from Kafka Connect, set the converter's"
    " `schemas.enable` to true"
)
# An expiry before 2001 that is written as a number is more likely a count of days or seconds.
_EARLIEST_EXPIRY_US = 10**15
_NEVER_WORDS = ("infinity", "never", "0", "0.0")
_NUMBER_TYPES = (int, float, Decimal)
_LONGEST_TEXT = 100
_CENTURY_TURN = 70
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
_WEEKDAY = r"(?: (?:mon|tue|wed|thu|fri|sat|sun) [a-z]* ,?\s )?"
# After an offset may come the zone's name, as Java, Go and JavaScript each write it.
_CLOCK = r"""(?: [,\sT]+ (?P<hour>\d{1,2}) : (?P<rest>\d\d (?: :\d\d (?:[.,]\d+)? )?)
             \s* (?P<half>[AP]M)? \s* (?: Z | UTC | GMT )?
             (?: (?P<offset> [+-]\d\d (?: :?\d\d )? )
                 (?: \[.+\] | \s[A-Z]+ | \s[+-]\d+ | \s\(.+\) )?
               | (?<=Z) \[.+\] )? )?"""
_YEAR_FIRST, _DAY_NAME, _NAME_DAY, YEAR_LAST = (
    re.compile(pattern + _CLOCK, re.VERBOSE | re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<y>\d{4}) [-/.] (?P<m>\d{1,2}) [-/.] (?P<d>\d{1,2})",
        _WEEKDAY + r"(?P<d>\d{1,2}) [-\s] (?P<m>[a-z]{3,9}) [-\s] (?P<y>\d{4})",
        _WEEKDAY + r"(?P<m>[a-z]{3,9}) \s (?P<d>\d{1,2}) ,?\s (?P<y>\d{4})",
        r"(?P<a>\d{1,2}) [-/.] (?P<b>\d{1,2}) [-/.] (?P<y>\d{4}|\d\d)",
    )
)
_DECIMAL_COMMA = re.compile(r"[0-9]{9,},[0-9]+")
_NOT_A_TIME = (
    "must be ISO 8601 or an epoch number, from 1900 on: for other times, set `time_format`"
)


def as_time_us(
    value: object, time_format: str | None = None, date_order: DateOrder | None = None
) -> int | None:
    time_us = _any_time_us(value, time_format, date_order)
    if time_us is not None and time_us not in TIME_RANGE_US:
        raise BadValueError(_NOT_A_TIME)
    return time_us


def as_expiry_us(
    value: object, time_format: str | None = None, date_order: DateOrder | None = None
) -> int | None:
    """Like a time, but shops write "never" as 0, or as a date such as 9999-12-31."""
    if str(value).strip().lower() in _NEVER_WORDS:
        return None
    time_us = _any_time_us(value, time_format, date_order)
    if time_us is None or time_us >= TIME_RANGE_US.stop:
        return None
    if time_us < _EARLIEST_EXPIRY_US and NUMBER.fullmatch(str(value).strip()) and not time_format:
        raise BadValueError(DAY_COUNT)
    return max(time_us, TIME_RANGE_US.start)


def as_datetime(time_us: int) -> datetime:
    return EPOCH + time_us * _MICROSECOND


def _any_time_us(value: Any, time_format: str | None, date_order: DateOrder | None) -> int | None:
    if is_text := type(value) is str:
        value = value.strip()
    if value is None or (is_text and value.lower() in _UNSET_WORDS):
        return None
    try:
        if time_format and not isinstance(value, date | Unusable):
            value = _by_format(value, time_format)
        elif is_text:
            value = _from_text(value, date_order)
        if type(value) in _NUMBER_TYPES:
            return _from_number(value)
        return _from_moment(_from_parts(*value) if type(value) is tuple else value)
    except (TypeError, ValueError, OverflowError):
        refuse_base64(value)
        raise BadValueError(value.value if isinstance(value, Unusable) else _NOT_A_TIME) from None


def _from_moment(value: date) -> int | None:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if moment.year == 1:
        return None
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // _MICROSECOND


def _from_parts(*parts: int) -> datetime:
    """Jackson writes a time as a list, from the year down to the nanosecond."""
    if not 3 <= len(parts) <= 7:
        raise ValueError
    year, month, day, hour, minute, second, nanosecond = (*parts, 0, 0, 0, 0)[:7]
    return datetime(year, month, day, hour, minute, second, nanosecond // 1000)


def _from_number(number: float | Decimal) -> int | None:
    if (whole := int(number)) == number and (
        whole in COMPACT_DATES[0] or whole in COMPACT_DATES[1]
    ):
        digits = f"{whole:0<14}"
        return _from_moment(datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}"))
    for bound, unit_us in EPOCH_UNITS_US:
        if 0 <= number < bound:
            return round(number * unit_us)
    if whole in EPOCH_NANOSECONDS:
        return whole // 1000
    if number in _UNSET_NUMBERS:
        return None
    raise ValueError


def _by_format(value: object, time_format: str) -> datetime:
    example, text = EXAMPLE_TIME.strftime(time_format), str(value)
    # A fraction of a second has 1 to 6 digits.
    shortest = len(example) - 5 * time_format.endswith("%f")
    if isinstance(value, int | float):
        # A number has lost its leading zero.
        text = text.removesuffix(".0").zfill(shortest)
    with suppress(ValueError):
        # Without separators, strptime would read too few digits as some other date.
        if len(text) >= shortest or not example.isdigit():
            return datetime.strptime(text, time_format)
    with suppress(ValueError):
        # A typed column of a file comes as ISO 8601, whatever the format of its text columns.
        if not NUMBER.fullmatch(text):
            return datetime.fromisoformat(text)
    raise BadValueError("does not fit `time_format`: correct the format")


def _from_text(text: str, date_order: DateOrder | None) -> object:
    if len(text) > _LONGEST_TEXT:
        raise ValueError
    if NUMBER.fullmatch(text):
        return int(text) if text.removeprefix("-").isdigit() else float(text)
    if _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(",", "."))
    try:
        # BigQuery's exports end in " UTC".
        return datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    except ValueError:
        return datetime.fromisoformat(_as_iso(text, date_order))


def _as_iso(text: str, date_order: DateOrder | None) -> str:
    """A date as people and spreadsheets write it."""
    patterns = (_YEAR_FIRST, _DAY_NAME, _NAME_DAY, YEAR_LAST)
    found = next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)
    if found is None:
        raise ValueError
    parts = found.groupdict("")
    if found.re is YEAR_LAST:
        if date_order is None:
            raise BadValueError("must be clear on day and month: set `date_order` to dmy or mdy")
        parts |= {date_order[0]: parts["a"], date_order[1]: parts["b"]}
    year, hour = int(parts["y"]), int(parts["hour"] or 0)
    if len(parts["y"]) == 2:
        year += 2000 if year < _CENTURY_TURN else 1900
    if parts["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    month = _MONTH_NUMBERS.get(parts["m"].lower(), parts["m"])
    clock = f"{hour:02}:{parts['rest'] or '00'}{parts['offset']}"
    return f"{year:04}-{month:0>2}-{parts['d']:0>2}T{clock}"
