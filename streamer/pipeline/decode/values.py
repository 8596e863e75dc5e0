"""What one value means as an id, a text, a flag, a rating or context.

These functions are the rules. Each error's message follows the name of the field.
"""

import math
import re
from datetime import date
from decimal import Decimal

import numpy as np

from streamer.config.topics import as_word
from streamer.pipeline.decode.documents import BadValueError, Unusable
from streamer.records import MAX_CONTEXT_BYTES, MAX_ID_BYTES

_EXACT_FLOAT = 2**53
NUMBER = re.compile(r"[+-]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][+-]?[0-9]++)?")
# Three digits after the comma could be thousands.
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]++,([0-9]{1,2}|[0-9]{4,})")
_BASE64 = re.compile(r"(?=A.{7}|.*=)([A-Za-z0-9+/]{4}){0,20}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}")
_FLAGS = {"t": True, "yes": True, "y": True, "f": False, "no": False, "n": False}
_AVAILABLE_WORDS = (
    "instock available active enabled published onlineonly instoreonly lowstock limitedavailability"
    " preorder presale backorder onbackorder madetoorder"
)
_UNAVAILABLE_WORDS = (
    "outofstock notinstock soldout unavailable notavailable inactive disabled unpublished draft"
    " archived discontinued expired reserved"
)
_AVAILABILITIES = (
    _FLAGS
    | dict.fromkeys(_AVAILABLE_WORDS.split(), True)
    | dict.fromkeys(_UNAVAILABLE_WORDS.split(), False)
)


def _usable(value: object) -> None:
    if value is None:
        raise BadValueError("is missing")
    if isinstance(value, Unusable):
        raise BadValueError(value.value)
    if isinstance(value, tuple):
        raise BadValueError(Unusable.COMPOSITE.value)


def refuse_base64(value: object) -> None:
    """Name the likely cause, where a number was expected."""
    if isinstance(value, str) and _BASE64.fullmatch(value):
        raise BadValueError(
            "is a decimal in Base64: set the converter's `schemas.enable` to true, or Debezium's"
            " `decimal.handling.mode` to string"
        )


def _with_point(text: str) -> str:
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def as_text(value: object) -> str:
    text = value if type(value) is str else _written(value)
    if "\0" in text:
        raise BadValueError("holds a NUL character, which PostgreSQL cannot store")
    return text


def _written(value: object) -> str:
    if type(value) is int:
        return str(value)
    _usable(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOAT:
        value = int(value)
    if isinstance(value, Decimal) and value == value.to_integral_value():
        value = f"{value.to_integral_value():f}"
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadValueError("must be text or a whole number")
    return str(value)


def as_id(value: object) -> str:
    text = as_text(value)
    if not text:
        raise BadValueError("is empty")
    if len(text.encode()) > MAX_ID_BYTES:
        raise BadValueError(f"is longer than the limit of {MAX_ID_BYTES} bytes")
    return text


def as_optional_id(value: object) -> str | None:
    return None if value is None or value == "" else as_id(value)


def as_description(value: object) -> str:
    """The parts of a list are joined."""
    if isinstance(value, tuple):
        return " ".join(as_text(part) for part in value if part not in (None, ""))
    return "" if value is None else as_text(value)


def as_flag(value: object) -> bool:
    _usable(value)
    word = _with_point(as_word(value))
    if NUMBER.fullmatch(word) and float(word) in (0, 1):
        return bool(float(word))
    if word not in _FLAGS:
        raise BadValueError("must be true, false, 1 or 0")
    return _FLAGS[word]


def as_rating(value: object) -> float:
    _usable(value)
    # Stored in 32 bits, 4.1 reads as 4.0999999, which would miss a threshold of 4.1.
    if isinstance(value, float) and abs(value) < _EXACT_FLOAT and float(np.float32(value)) == value:
        value = np.float32(value)
    # Converting it as text refuses both `true` and a number of 400 digits.
    text = _with_point(str(value).strip())
    if not NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        refuse_base64(value)
        raise BadValueError("must be a finite number")
    return float(text)


def as_availability(value: object) -> bool:
    """A flag, a shop's word for it, or a number in stock."""
    if value is None or value == "":
        return True
    _usable(value)
    word = as_word(value)
    if NUMBER.fullmatch(word):
        return float(word) > 0
    # Schema.org's words are addresses, such as https://schema.org/InStock.
    word = re.sub("[ _-]", "", word.rpartition("schema.org/")[2])
    if word not in _AVAILABILITIES:
        raise BadValueError("must be true, false, a number in stock, `in stock` or `out of stock`")
    return _AVAILABILITIES[word]


def as_context(value: object) -> str | None:
    if value is None or value == "":
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal) and not float(value).is_integer():
        return str(value) if math.isfinite(value) else None
    text = as_text(value)
    if len(text.encode()) > MAX_CONTEXT_BYTES:
        raise BadValueError(f"is longer than the limit of {MAX_CONTEXT_BYTES} bytes")
    return text
