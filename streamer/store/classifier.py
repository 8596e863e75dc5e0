"""The classifier's settings and parameters."""

from streamer.config.categories import CategorySettings
from streamer.errors import SchemaError, SettingsError
from streamer.store.database import Connection
from streamer.store.statements import Statements

SQL = Statements("classifier")

# Case, accents, dashes, stems and a script without spaces: all that a locale could upset.
_PROBE = "CAFÉ—ТУФЛИ Tins红色"
_PROBE_TOKENS = {"cafe", "туфли", "cafe туфли", "tin", "红色"}


def configure(connection: Connection, settings: CategorySettings) -> None:
    """Check that this database can tokenise, and store those settings that are set."""
    languages = SQL.languages(connection).scalar_one() or []
    if "english" not in languages or not _PROBE_TOKENS.issubset(
        SQL.probe(connection, text=_PROBE).scalar_one()
    ):
        raise SchemaError(
            "This database cannot split and stem titles correctly: use a UTF8 database on a"
            " PostgreSQL that has its standard Snowball dictionaries, such as english_stem."
        )
    language = settings.language and settings.language.lower()
    if language not in (None, "none", *languages):
        raise SettingsError(
            f"PostgreSQL has no stemmer for the language `{settings.language}`: set `language` to"
            f" none, or to one of {', '.join(languages)}."
        )
    if settings.category_model == "textbook":
        SQL.forget_tuning(connection)
    SQL.configure(
        connection, language=language, model=settings.category_model, alpha=settings.category_alpha
    )
