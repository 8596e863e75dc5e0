"""The classifier's settings and parameters, and asking it about many titles."""

from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from streamer.config.categories import CategorySettings
from streamer.database.bulk import array, arrays
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements
from streamer.errors import SchemaError, SettingsError

if TYPE_CHECKING:
    from streamer.catalogue.model.naive_bayes import ClassifierParameters

SQL = Statements(__file__)

# Also the default of the column `classifier.alpha`.
TEXTBOOK_ALPHA = 0.03

# Case, accents, dashes, stems and a script without spaces: all that a locale could upset.
_PROBE = "CAFÉ—ТУФЛИ Tins红色"
_PROBE_TOKENS = {"cafe", "туфли", "cafe туфли", "tin", "红色"}


class ClassifierState(NamedTuple):
    products: int
    vocabulary: int
    changes: int
    language: str
    tunable: bool
    tuned: bool
    # The alpha that `category_alpha` chose. With None, the worker tunes it.
    fixed_alpha: float | None

    @property
    def settings(self) -> tuple[object, ...]:
        return self.language, self.tunable, self.fixed_alpha


def read_state(connection: Connection, *, lock: bool = False) -> ClassifierState:
    if lock:
        SQL.lock(connection)
    return ClassifierState(*SQL.state(connection).one())


def check_support(connection: Connection, language: str | None) -> None:
    languages = SQL.languages(connection).scalar_one() or []
    if "english" not in languages or not _PROBE_TOKENS.issubset(
        SQL.probe(connection, text=_PROBE).scalar_one()
    ):
        raise SchemaError(
            "This database cannot split and stem titles correctly: use a UTF8 database on a"
            " PostgreSQL that has its standard Snowball dictionaries, such as english_stem."
        )
    if language not in (None, "none", *languages):
        raise SettingsError(
            f"PostgreSQL has no stemmer for the language `{language}`: set `language` to none, or"
            f" to one of {', '.join(languages)}."
        )


def configure(connection: Connection, settings: CategorySettings, language: str | None) -> None:
    """Store the settings that are set. Another language or `textbook` undoes the tuning."""
    state = read_state(connection, lock=True)
    SQL.set_separator(connection, separator=settings.category_separator)
    alpha = settings.category_alpha or state.fixed_alpha
    wanted = state._replace(
        language=language or state.language,
        tunable=settings.category_model == "tuned" if settings.category_model else state.tunable,
        fixed_alpha=None if alpha == "auto" else alpha,
    )
    if wanted == state:
        return
    SQL.configure(connection, **wanted._asdict())
    if not (state.tuned and wanted.tunable and wanted.language == state.language):
        SQL.forget_tuning(connection)


def publish(
    connection: Connection,
    parameters: "ClassifierParameters",
    words: pl.Series,
    categories: pl.Series,
) -> None:
    """The caller holds the lock. `words` and `categories` name the parameters' places."""
    offsets = {
        "category": categories,
        "prior_offset": parameters.prior_offsets,
        "word_offset": parameters.word_offsets,
    }
    adjustments = pl.DataFrame({"word": words, "adjustment": parameters.adjustments})
    SQL.publish(
        connection,
        alpha=parameters.alpha,
        prior_weight=parameters.prior_weight,
        coefficients=parameters.coefficients.tolist(),
        temperature=parameters.temperature,
        temperature_growth=parameters.temperature_growth,
        gap_power=parameters.gap_power,
        **arrays(pl.DataFrame(offsets)),
        **arrays(adjustments.filter(pl.col("adjustment") != 0)),
    )


def classify(
    connection: Connection, titles: pl.Series, k: int, descriptions: pl.Series | None = None
) -> pl.DataFrame:
    """Each title's `row`, with each `category` and `probability`, best first. Null gets none."""
    described = titles.clear() if descriptions is None else descriptions
    rows = SQL.classify(connection, titles=array(titles), descriptions=array(described), k=k)
    return frame(rows, {"row": pl.UInt32, "category": pl.String, "probability": pl.Float64})
