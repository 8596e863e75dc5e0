"""Which columns hold each field: those that a flag names, else those with a common name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from streamer.config.paths import Every
from streamer.config.topics import OUTCOMES, as_word
from streamer.errors import InputError
from streamer.pipeline.decode.documents import BadValueError
from streamer.pipeline.decode.times import as_time_us
from streamer.pipeline.decode.values import as_flag
from streamer.pipeline.suggestion.names import ANONYMOUS_USERS, ITEM_LISTS, Names, plain
from streamer.pipeline.suggestion.sample import Column, Sample, is_position, is_within, list_of
from streamer.pipeline.suggestion.words import meaning

NO_COLUMN = "none"
# A column of one of these names may mean something else, so all its values must pass the rule.
_PROVED_BY: dict[str, Callable[[object], object]] = {"available": as_flag, "expires_at": as_time_us}


class MissingColumnsError(InputError):
    """No column was found for a field that is needed."""

    def __init__(self, sample: Sample, flags: str, count: int) -> None:
        # How many fields are missing.
        self.count = count
        super().__init__(
            f"Pass {flags} to name a column: the file has {sample.listing()}."
            if any(sample.names)
            else f"No header with known names was found: pass {flags}, each with a column's name"
            f" or its position from 1 to {len(sample.names)}."
        )


class ColumnChoice(NamedTuple):
    # The list with an event in each element.
    each: Column | None
    # Of a field's columns, the first with a value wins.
    fields: dict[str, list[Column]]


def header_score(cells: Iterable[str], known: Names, given: Mapping[str, str]) -> int:
    """How many fields a row names. A name that the user gave settles the matter."""
    names = set(map(plain, cells)) - {""}
    named = [plain(text) for text in given.values() if not is_position(text) and text != NO_COLUMN]
    common = {name for groups in known.values() for group in groups for name in group}
    return len(names & common) + len(known) * len(names.intersection(named))


def choose_columns(
    sample: Sample,
    known: Names,
    required: Sequence[str],
    given: Mapping[str, str] | None = None,
    words: Iterable[object] = (),
) -> ColumnChoice:
    """`given` is by flag, and `words` are words of `type`. An error names the flag to pass."""
    given = given or {}
    if "each" in given:
        each = None if given["each"] == NO_COLUMN else sample.named("each", given["each"])[0]
    else:
        each = _find_list(sample, known, given) if known.get("item") else None
    finder = _Finder(sample, known, each, words)
    for name, text in given.items():
        if name in known and (text != NO_COLUMN or text in sample.names):
            finder.chosen[name] = sample.named(name.replace("_", "-"), text, each)
    for name in sorted(known.keys() - given.keys(), key=lambda name: (name not in required, name)):
        if columns := finder.find(name, anywhere=name in required or name == "type"):
            finder.chosen[name] = columns
    for name in OUTCOMES:
        lacking = name in known and name not in given and not finder.chosen.keys() & OUTCOMES
        if lacking and (columns := finder.find(name, anywhere=True)):
            finder.chosen[name] = columns
    # With an id, a product may be an offer.
    spared = ["category"] if finder.chosen.keys() & {"id", "category_path"} else []
    if missing := [name for name in required if name not in (*finder.chosen, *spared)]:
        raise MissingColumnsError(
            sample, " and ".join(f"--{name}" for name in missing), len(missing)
        )
    return ColumnChoice(
        each, {name: finder.chosen[name] for name in known if name in finder.chosen}
    )


def _find_list(sample: Sample, known: Names, given: Mapping[str, str]) -> Column | None:
    """The list that holds the items, unless every record has an item of its own."""
    filled_lists = set(map(list_of, sample.columns))
    lists = {
        column: items[0]
        for column in sample.columns
        if column.path in filled_lists
        and (items := _Finder(sample, known, column).in_list(given.get("item")))
    }
    if not lists:
        return None
    own = [] if "item" in given else _Finder(sample, known, None).find("item", anywhere=True)
    with_own = {index for column in own if column not in lists for index in sample.filled(column)}
    listed = {index for item in lists.values() for index in sample.filled(item)}
    if listed <= with_own:
        return None
    if len(lists) > 1 or listed & with_own:
        holders = " and ".join(map(sample.describe, [*lists, *own]))
        raise InputError(
            f"{holders} could each hold the items: pass --each with the right list, or --item."
        )
    return next(iter(lists))


class _Finder:
    def __init__(
        self, sample: Sample, known: Names, each: Column | None, words: Iterable[object] = ()
    ) -> None:
        self.chosen: dict[str, list[Column]] = {}
        self._sample = sample
        self._known = known
        self._each = each
        self._words = set(map(as_word, words))
        # The parts of each name, as in `context.user.id`.
        self._parts = {
            column: [plain(part) for part in sample.name(column).split(".") if part != "@each"]
            for column in sample.columns
            if is_within(column, each) and column != each
        }

    def find(self, name: str, anywhere: bool) -> list[Column]:
        """Unless `anywhere`, a nested column must stand beside one that is chosen already."""
        taken = [column for columns in self.chosen.values() for column in columns]
        free = [column for column in self._parts if column not in taken]
        if not anywhere:
            free = [column for column in free if self._is_beside(name, column, taken)]
        groups = self._known[name]
        if name == "type":
            return self._types(free)
        if name == "item" and self._each:
            outside = [column for column in free if not list_of(column)]
            return self.in_list(any_name=True) + self._best(name, groups, outside)
        found = self._best(name, groups, free)
        if name == "user" and groups:
            return list(dict.fromkeys(found + self._best(name, [ANONYMOUS_USERS], free)))
        return [column for column in found if self._is_proved(name, column)]

    def in_list(self, given: str | None = None, any_name: bool = False) -> list[Column]:
        """The item among the columns of the list's elements, which may be a bare id."""
        inner = [column for column in self._parts if list_of(column)]
        if given is not None:
            return [column for column in inner if column.label in given.split(",")]
        if found := self._best("item", self._known["item"], inner):
            return found
        is_named = self._each and plain(self._each.label.split(".")[-1]) in ITEM_LISTS
        bare = [c for c in inner if self._parts[c] == ["id"] or c.path[-1] is Every.ELEMENT]
        return bare[:1] if is_named or any_name else []

    def _best(self, name: str, groups: list[list[str]], columns: list[Column]) -> list[Column]:
        """The one column that fits best: `user.id` and `context.userId` both read as `userid`."""
        # In JSON, a key with the field's own name is what a topic would read.
        own = [column for column in columns if column.path == (name,)]
        if own and groups and not self._sample.is_table:
            return own
        # A whole name that fits, in any group, comes before the end of a longer path.
        whole = [[c for c in columns if "".join(self._parts[c]) in group] for group in groups]
        nested = [[column for column in columns if self._fits(column, group)] for group in groups]
        for index, fits in enumerate(whole + nested):
            is_nested = index >= len(whole)
            depths = [(bool(list_of(c)), is_nested * len(self._parts[c])) for c in fits]
            fits = [c for c, depth in zip(fits, depths, strict=True) if depth == min(depths)]
            if len(fits) > 1:
                raise InputError(
                    f"{' and '.join(map(self._sample.describe, fits))} could each be the {name}:"
                    f" pass --{name.replace('_', '-')} with the right one."
                )
            if fits:
                return fits
        return []

    def _types(self, columns: list[Column]) -> list[Column]:
        """Those that hold words for events. Of several, each must fill gaps of the ones before."""
        groups = self._known["type"]
        named = [column for group in groups for column in columns if self._fits(column, group)]
        found: list[Column] = []
        filled: set[int] = set()
        for column in filter(self._has_words, named):
            if not self._sample.filled(column) <= filled:
                found.append(column)
                filled |= self._sample.filled(column)
        top = [column for column in columns if len(self._parts[column]) == 1]
        return found or self._best("type", groups, [c for c in top if not list_of(c)])

    def _has_words(self, column: Column) -> bool:
        words = set(map(str, self._sample.cells(column)))
        return any(meaning(word) or as_word(word) in self._words for word in words)

    def _fits(self, column: Column, group: list[str]) -> bool:
        parts = self._parts[column]
        return any("".join(parts[start:]) in group for start in (0, -2, -1))

    def _is_beside(self, name: str, column: Column, taken: list[Column]) -> bool:
        """An `id` beside an item is the item's own, so an event's must stand beside its user."""
        parts = self._parts[column]
        if not list_of(column) and any("".join(parts) in group for group in self._known[name]):
            return True
        if name == "id" and "user" in self._known:
            taken = [user for user in self.chosen.get("user", []) if list_of(user)]
        return any(
            (list_of(column), parts[:-1]) == (list_of(other), self._parts.get(other, [])[:-1])
            for other in taken
        )

    def _is_proved(self, name: str, column: Column) -> bool:
        if name not in _PROVED_BY:
            return True
        try:
            for value in self._sample.cells(column):
                _PROVED_BY[name](value)
        except BadValueError:
            return False
        # JSON has real booleans, which are read without a mapping.
        return self._sample.is_table
