"""Stores products' versions, and keeps the word counts equal to those that hold."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from streamer.catalogue import classifier, repeats, versions
from streamer.catalogue.deletions import match_deletions
from streamer.catalogue.matching.index import clear_index, index_titles
from streamer.catalogue.offers.placing import configure_offers
from streamer.catalogue.versions import IS_LIVE, NAMES, VERSIONS
from streamer.catalogue.word_counts import clear_counts, count_products
from streamer.config.categories import CategorySettings
from streamer.database.bulk import array, arrays, copy_in, literal, read_frame
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements
from streamer.records import NEXT_LEVEL, ProductChange

SQL = Statements(__file__)

_PAGE_ROWS = 50_000


def prepare_products(connection: Connection, settings: CategorySettings) -> None:
    """Store the settings, and recount if tokens have changed. Every `migrate` calls it last."""
    classifier.check_support(connection, settings.language)
    classifier.configure(connection, settings, settings.language)
    lock_products(connection)
    configure_offers(connection, settings)


def apply_products(connection: Connection, changes: Sequence[ProductChange]) -> list[ProductChange]:
    """Count the changes, and return the deletions that matched no product.

    Take no other lock after this: writers of products queue on one row.
    """
    language = lock_products(connection)
    changes, unmatched = match_deletions(connection, changes)
    new = versions.latest(versions.from_changes(changes))
    new = _without_own_assignments(connection, _renamed(connection, new))
    old = _read_ids(connection, new["id"])
    new = repeats.without_repeats(connection, new, old)
    old = old.join(new, on="id", how="semi")
    _replace(connection, old, pl.concat([old, new]), language)
    return unmatched


def retract_products(connection: Connection, *source_ids: int) -> None:
    """Leave things as if these sources had never been read: what they replaced counts again."""
    for source_id in source_ids:
        _retract(connection, source_id)


def _retract(connection: Connection, source_id: int) -> None:
    language = lock_products(connection)
    SQL.hand_on_removals(connection, source_id=source_id)
    SQL.open_source(connection, source_id=source_id)
    repeats.forget_repeats(connection, source_id)
    for page in _pages(connection):
        examples = _read_places(connection, page.filter(pl.col("id").is_null())["place"])
        old = pl.concat([examples, _read_ids(connection, page["id"])])
        _replace(connection, old, old.filter(pl.col("source_id") != source_id), language)


def lock_products(connection: Connection) -> str:
    """Become the one writer of products, and return the language.

    Taking a product out of the counts needs the very tokens that it put in, so counts made by
    another tokeniser are made again first.
    """
    language, stored, current = SQL.lock(connection).one()
    if stored != current:
        clear_counts(connection)
        clear_index(connection)
        SQL.open_all(connection)
        for page in _pages(connection):
            rows = _read_places(connection, page["place"])
            SQL.remove(connection, places=array(rows["place"]))
            _store(connection, rows.clear(), rows, language)
        SQL.set_tokeniser(connection, tokeniser=current)
    return str(language)


def _renamed(connection: Connection, new: pl.DataFrame) -> pl.DataFrame:
    names = new["feed"].explode().drop_nulls().unique()
    separator = SQL.separator(connection).scalar_one()
    paths = names.str.replace_all(NEXT_LEVEL, separator, literal=True)
    moved = dict(map(tuple, SQL.renamed(connection, names=array(paths))))
    pairs = ((name, moved.get(path, path)) for name, path in zip(names, paths, strict=True))
    if not (renames := {name: final for name, final in pairs if name != final}):
        return new
    return new.with_columns(
        pl.col("feed").list.eval(pl.element().replace(renames)).list.unique(maintain_order=True)
    )


def _without_own_assignments(connection: Connection, new: pl.DataFrame) -> pl.DataFrame:
    """A site may write our assignment into its catalogue. It then comes back, still an offer."""
    if not SQL.has_own_assignments(connection).scalar_one():
        return new
    is_single = pl.col("feed").list.len() == 1
    given = new.with_row_index("row").filter(is_single)
    given = given.select("row", "id", "time_us", category=pl.col("feed").list.first())
    rows = SQL.own_assignments(connection, **arrays(given)).scalars().all()
    is_own = pl.int_range(pl.len()).is_in(rows)
    return new.with_columns(feed=pl.when(is_own).then(pl.lit([], NAMES)).otherwise("feed"))


def _replace(connection: Connection, old: pl.DataFrame, kept: pl.DataFrame, language: str) -> None:
    """Change the stored versions `old` into those of `kept` that still matter."""
    kept = versions.latest(kept)
    heirs = repeats.inherited(connection, old.join(kept, on="place", how="anti"))
    kept = versions.latest(pl.concat([heirs, kept])) if heirs.height else kept
    kept = versions.ranked(kept, repeats.last_repeats(connection, kept))
    stays = pl.col("place").is_not_null() & (pl.col("wins") == (pl.col("state") != "outranked"))
    gone = old.join(kept.filter(stays), on="place", how="anti")
    rows = kept.filter(~stays)
    edits = _read(connection, "edits", {"id": pl.String, "person": NAMES}, ids=rows["id"])
    rows = versions.decided(rows, gone, edits)
    if gone.height:
        SQL.remove(connection, places=array(gone["place"]))
    _store(connection, gone, rows, language)
    if (pl.concat([gone["decided_by"], rows["decided_by"]]).ne_missing("feed")).any():
        _follow(connection, gone, rows)


def _follow(connection: Connection, gone: pl.DataFrame, rows: pl.DataFrame) -> None:
    """Keep the waiting offers and the messages in step."""
    waiting = pl.concat([gone, rows]).filter(IS_LIVE, pl.col("decided_by").is_null())["id"].unique()
    announced = versions.new_decisions(gone, rows)
    SQL.follow(connection, waiting=array(waiting), announced=array(announced))


def _store(connection: Connection, gone: pl.DataFrame, rows: pl.DataFrame, language: str) -> None:
    """Write `rows` in place of `gone`, which are already deleted."""
    signed = pl.concat([gone.with_columns(sign=-1), rows.with_columns(sign=1)], how="diagonal")
    count_products(connection, versions.label_changes(signed), language)
    # A person's edit can bring a deleted version back, so that one is indexed too.
    is_searched = (pl.col("state") != "outranked") & pl.col("feed").is_not_null()
    titles = signed.select("sign", title=pl.when(is_searched).then("title").otherwise(pl.lit("")))
    keys = index_titles(connection, titles, language)[gone.height :]
    if rows.is_empty():
        return
    categories = pl.col("categories")
    stored = rows.with_columns(
        search_keys=keys,
        category=categories.list.first(),
        more_categories=literal(categories.list.slice(1), of_text=True).fill_null("{}"),
        feed_categories=pl.when(pl.col("decided_by").ne_missing("feed")).then(
            literal(pl.col("feed"), of_text=True)
        ),
    ).drop("feed", "timed", "place", "categories")
    copy_in(connection, "streamer_data.products", stored)


def _read_ids(connection: Connection, ids: pl.Series) -> pl.DataFrame:
    return _read(connection, "of_ids", VERSIONS, ids=ids.drop_nulls().unique().sort())


def _read_places(connection: Connection, places: pl.Series) -> pl.DataFrame:
    return _read(connection, "at_places", VERSIONS, places=places)


def _read(
    connection: Connection, statement: str, schema: Mapping[str, Any], **columns: pl.Series
) -> pl.DataFrame:
    given = arrays(pl.DataFrame(columns))
    text = read_frame(connection, SQL.text[statement], versions.as_json(schema), **given)
    return versions.with_lists(text)


def _pages(connection: Connection) -> Iterator[pl.DataFrame]:
    """The `place` and `id` of the open cursor's rows, as they were before any page."""
    while rows := SQL.next_rows(connection, count=_PAGE_ROWS).all():
        yield frame(rows, {"place": pl.String, "id": pl.String})
    SQL.close_rows(connection)
