"""The classifier's settings and parameters, and asking it about many titles."""

from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from streamer.config.categories import CategorySettings
from streamer.database.bulk import array, arrays, copy_in, literal
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements
from streamer.errors import SchemaError, SettingsError

if TYPE_CHECKING:
    from streamer.catalogue.model.fitting import TunedModel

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


def publish(connection: Connection, model: "TunedModel") -> None:
    """The caller holds the lock."""
    parameters, network, sample = model.parameters, model.networks[-1], model.sample
    names = sample.names.tocoo()
    tokens = pl.DataFrame(
        {"label": names.row, "token": sample.words.gather(names.col), "weight": names.data}
    ).cast({"label": pl.UInt32})
    categories = (
        sample.categories.with_columns(
            prior_offset=parameters.prior_offsets,
            word_offset=parameters.word_offsets,
            vector=pl.when(pl.Series(network.learned)).then(pl.Series(network.category_vectors)),
        )
        .join(tokens.group_by("label").agg(pl.all()), on="label", how="left")
        .select(
            "category",
            "prior_offset",
            "word_offset",
            vector=literal(pl.col("vector")),
            name_tokens=literal(pl.col("token"), of_text=True).fill_null("{}"),
            name_weights=literal(pl.col("weight")).fill_null("{}"),
        )
    )
    adjustments = pl.DataFrame({"word": sample.words, "adjustment": parameters.adjustments})
    SQL.publish(
        connection,
        alpha=parameters.alpha,
        prior_weight=parameters.prior_weight,
        coefficients=parameters.coefficients.tolist(),
        temperature=parameters.temperature,
        temperature_growth=parameters.temperature_growth,
        signal_weights=parameters.signal_weights.tolist(),
        short_signal_weights=(parameters.signal_weights + parameters.short_signal_weights).tolist(),
        trust_weights=model.trust.weights.tolist(),
        parent_trust_weights=model.trust.parent_weights.tolist(),
        least_coverage=model.trust.least_coverage,
        **arrays(categories),
        **arrays(adjustments.filter(pl.col("adjustment") != 0)),
    )
    digits = pl.Series(network.cue_vectors + 5000).arr.to_list().cast(pl.List(pl.String))
    cues = {
        "cue": sample.words.gather(network.cues),
        "vector": digits.list.eval(pl.element().str.zfill(8)).list.join(""),
    }
    copy_in(connection, "streamer_data.cue_vectors", pl.DataFrame(cues))


def classify(
    connection: Connection, titles: pl.Series, k: int, descriptions: pl.Series | None = None
) -> pl.DataFrame:
    """Each title's `row`, with each `category` and `probability`, best first. Null gets none."""
    described = titles.clear() if descriptions is None else descriptions
    rows = SQL.classify(connection, titles=array(titles), descriptions=array(described), k=k)
    return frame(rows, {"row": pl.UInt32, "category": pl.String, "probability": pl.Float64})
