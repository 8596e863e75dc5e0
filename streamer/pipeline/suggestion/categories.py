"""Whether a column's cells each list several categories."""

from streamer.pipeline.decode.categories import split_names
from streamer.pipeline.suggestion.columns import ColumnChoice
from streamer.pipeline.suggestion.names import plain
from streamer.pipeline.suggestion.sample import Sample

_SEPARATORS = "|;,"
# WooCommerce's export has these columns, and always parts categories with commas.
_WOOCOMMERCE = {"type", "sku", "published", "shortdescription", "categories"}


def find_separator(sample: Sample, choice: ColumnChoice) -> tuple[str | None, bool]:
    """What may part the categories in a cell, and whether that is sure enough to act on.

    The column's name and its cells must agree, since one name can hold a comma too.
    """
    columns = choice.fields.get("category", [])
    if set(map(plain, sample.names)) >= _WOOCOMMERCE and columns:
        return (",", True) if plain(sample.name(columns[0])) == "categories" else (None, False)
    is_plural = any(plain(sample.name(column)).endswith("categories") for column in columns)
    cells = {cell for column in columns for cell in sample.cells(column) if isinstance(cell, str)}
    present = [one for one in _SEPARATORS if any(one in cell for cell in cells)]
    for separator in present:
        if _parts_names(cells, separator):
            return separator, is_plural
    return (present[0] if present and is_plural else None), False


def _parts_names(cells: set[str], separator: str) -> bool:
    """Whether later parts of the cells mostly begin other cells, as no level of a path would."""
    parted = [split_names(cell, separator) for cell in cells]
    firsts = {names[0] for names in parted}
    later = [set(names[1:]) - {names[0]} for names in parted if len(names) > 1]
    return 2 * sum(not names.isdisjoint(firsts) for names in later) >= max(1, len(later))
