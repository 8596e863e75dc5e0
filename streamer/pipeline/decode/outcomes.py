"""What an event adds to the counts, from its `clicked`, `rating` and `type`."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.topics import OUTCOMES, Topic, as_word
from streamer.pipeline.decode.columns import by_distinct
from streamer.pipeline.decode.documents import BadValueError, Column
from streamer.pipeline.decode.mapping import FieldMapping
from streamer.pipeline.decode.values import as_flag, as_rating
from streamer.records import INTERACTIONS, LOW_RATING_WEIGHT, RATING_TYPE, Kind

FILTERED = 0


class Meaning(NamedTuple):
    kind: Kind = Kind.NEGATIVE
    # The word of `type`, if the topic knows it.
    word: str | None = None
    # Why the event is rejected.
    problem: str | None = None
    is_low_rating: bool = False


class Outcomes:
    """A topic has few distinct meanings, so each gets a code, and the arrays are by code."""

    def __init__(self, topic: Topic, mapping: FieldMapping) -> None:
        self._topic = topic
        self._mapping = mapping
        self._weights = {as_word(word): weight for word, weight in topic.weights.items()}
        self._types = dict.fromkeys(self._weights, Kind.INTEREST)
        self._types |= {as_word(word): Kind.IMPRESSION for word in topic.impression}
        self._types |= {as_word(word): Kind.CLICK for word in topic.click}
        self._codes: dict[Meaning | None, int] = {None: FILTERED}
        self._tabulate()

    def codes(self, fields: dict[str, Column], size: int) -> NDArray[np.uint32]:
        """`fields` has the columns that hold any value. They are equally long."""

        def code(*values: object) -> int:
            return self._code(dict(zip(fields, values, strict=True)))

        if not fields:
            return np.full(size, code(), np.uint32)
        return by_distinct(list(fields.values()), code)

    def columns(self, codes: NDArray[np.uint32], with_words: bool) -> list[pl.Series]:
        """The columns of INTERACTIONS that the outcome decides."""
        places = codes.astype(np.intp)
        numbers = [pl.Series(name, values.take(places)) for name, values in self._numbers.items()]
        return numbers + ([self._words[codes]] if with_words else [])

    def problems(self, codes: NDArray[np.uint32]) -> dict[int, str]:
        if not self._has_problems:
            return {}
        rows = np.flatnonzero(self._is_problem.take(codes))
        return dict(zip(rows.tolist(), self._problems[codes[rows]], strict=True))

    def _code(self, outcome: dict[str, object]) -> int:
        try:
            meaning = self._meaning({n: v for n, v in outcome.items() if v not in (None, "")})
        except BadValueError as error:
            meaning = Meaning(problem=str(error))
        if meaning not in self._codes:
            self._codes[meaning] = len(self._codes)
            self._tabulate()
        return self._codes[meaning]

    def _tabulate(self) -> None:
        meanings = (one or Meaning() for one in self._codes)
        kinds, words, problems, low = zip(*meanings, strict=True)
        positive = [kind in (Kind.POSITIVE, Kind.CLICK) for kind in kinds]
        usual_weights = np.where(low, LOW_RATING_WEIGHT, positive).tolist()
        columns: dict[str, object] = {
            "kind": kinds,
            "events": [kind not in (Kind.CLICK, Kind.INTEREST) for kind in kinds],
            "positives": positive,
            "weight": list(map(self._weights.get, words, usual_weights)),
        }
        frame = pl.DataFrame(columns, {name: INTERACTIONS[name] for name in columns})
        self._numbers = {column.name: column.to_numpy() for column in frame}
        self._words = pl.Series("type_word", words, pl.String)
        self._problems = np.array(problems, object)
        self._is_problem = self._problems.astype(bool)
        self._has_problems = any(problems)

    def _meaning(self, outcome: dict[str, object]) -> Meaning | None:
        """None for an event that is filtered."""
        if constant := self._topic.constant_type:
            return Meaning(Kind[constant.upper()], constant)
        word = as_word(outcome["type"]) if "type" in outcome else None
        typed = None if word is None else self._types.get(word)
        kind = self._label(outcome, typed)
        if kind is not None:
            is_rating = word == RATING_TYPE if "clicked" in outcome else "rating" in outcome
            is_low = is_rating and typed is None and kind is Kind.NEGATIVE
            return Meaning(kind, None if typed is None else word, is_low_rating=is_low)
        if self._topic.other_types == "filter":
            return None
        label = self._mapping.label
        if "type" in outcome:
            raise BadValueError(
                f"{label('type')} is neither an impression nor a click: add its word to the"
                ' topic\'s `impression`, `click` or `weights`, or set `other_types = "filter"`'
            )
        names = [label(name) for name in OUTCOMES if self._mapping.fields[name]]
        raise BadValueError(f"{' or '.join(names)} is missing")

    def _label(self, outcome: dict[str, object], typed: Kind | None) -> Kind | None:
        """The kind that `clicked` or `rating` gives, or else `typed`."""
        if "clicked" in outcome:
            clicked = self._mapping.read("clicked", as_flag, outcome)
            if typed is Kind.CLICK and not clicked:
                raise BadValueError("`type` is a click but `clicked` is false: map only one")
            if self._topic.format == "protobuf" and not clicked and outcome.get("rating"):
                raise BadValueError("`clicked` may be unset beside `rating`: map only one")
            if typed in (None, Kind.INTEREST) or (typed is Kind.IMPRESSION and clicked):
                return Kind(clicked)
        elif typed is None and "rating" in outcome:
            rating = self._mapping.read("rating", as_rating, outcome)
            if self._topic.positive_rating is None:
                raise BadValueError(
                    "`rating` needs the setting `positive_rating`: set it to the lowest rating"
                    " that is positive, then run `streamer retry`"
                )
            return Kind(rating >= self._topic.positive_rating)
        return typed
