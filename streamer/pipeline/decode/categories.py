"""What a value means as a product's categories. An offer has none."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from streamer.pipeline.decode.documents import BadValueError
from streamer.pipeline.decode.values import as_id, as_text
from streamer.records import MAX_ID_BYTES, MAX_PRODUCT_CATEGORIES, NEXT_LEVEL


def as_categories(value: object, split_at: str | None = None) -> tuple[str, ...]:
    """One name, a list of names, or a text that `split_at` parts into names."""
    # A catalogue has few distinct categories. Only texts are remembered, since true equals 1.
    is_short_text = isinstance(value, str) and len(value) <= MAX_ID_BYTES
    return (_remembered if is_short_text else _read)(value, split_at)


def _read(value: object, split_at: str | None) -> tuple[str, ...]:
    parts = value if isinstance(value, tuple) else (value,)
    if split_at:
        parts = tuple(name for text in _names(parts) for name in split_names(text, split_at))
    names = tuple(dict.fromkeys(map(as_id, _names(parts))))
    if len(names) > MAX_PRODUCT_CATEGORIES:
        raise BadValueError(f"has more categories than the limit of {MAX_PRODUCT_CATEGORIES}")
    return names


_remembered = lru_cache(20_000)(_read)


def as_path(values: object) -> tuple[str, ...]:
    """One category, from the values of its levels. A list gives several levels."""
    lists = values if isinstance(values, tuple) else ()
    levels = [name for one in lists for name in _names(one if isinstance(one, tuple) else (one,))]
    if not levels:
        return ()
    as_id(" ".join(levels))
    return (NEXT_LEVEL.join(levels),)


def split_names(text: str, split_at: str) -> list[str]:
    """A backslash before the separator keeps it in the name, as WooCommerce writes a comma."""
    parts = text.replace(f"\\{split_at}", "\0").split(split_at)
    return [part.replace("\0", split_at).strip() for part in parts]


def _names(values: Iterable[object]) -> Iterator[str]:
    """Those that are not blank. Names that look the same are one name."""
    for value in values:
        if value is not None and (name := as_text(value).strip()):
            yield unicodedata.normalize("NFC", name)
