"""The commands and functions for products, in a catalogue with a category for every fifty."""

import polars as pl

from ops.benchmarks.categories.generated import generated
from ops.benchmarks.ingest.operations.session import Session
from ops.benchmarks.ingest.servers import STREAMER

_TITLES = 500
_DECISIONS = 20


def _catalogue(products: int, categories: int, seed: int) -> pl.DataFrame:
    """Paths of two levels, under ten departments."""
    path = pl.format("department {} > {}", pl.col("category").str.tail(1), "category")
    return generated(products, categories, seed).with_columns(category=path).with_row_index("id")


def products(session: Session) -> None:
    def snapshot(what: str, name: str, rows: pl.DataFrame) -> None:
        session.command(what, "load", "products", session.file(name, rows), "--snapshot", "shop")
        session.expect("from_feeds FROM streamer.product_totals", rows.height)

    categories = session.rows // 50
    rows = _catalogue(session.rows, categories, seed=0)
    snapshot("`load --snapshot`, the first", "monday.csv", rows)
    snapshot("the same products again", "tuesday.csv", rows.with_columns(price=1))
    changed = pl.when(pl.col("id") % 10 == 0).then(pl.col("title") + " new").otherwise("title")
    wednesday = rows.with_columns(title=changed).filter(pl.col("id") % 100 != 1)
    snapshot("with a tenth changed and 1% gone", "wednesday.csv", wednesday)
    session.command("`unload` of that snapshot", "unload", session.path("wednesday.csv"))
    session.expect("from_feeds FROM streamer.product_totals", session.rows)
    session.command("`work --once`, which tunes the classifier", "work", "--once")

    titles = _catalogue(_TITLES, categories, seed=1)["title"]
    asked = session.file("asked.csv", titles.to_frame())
    for name in ("classify", "match"):
        session.command(f"`{name}` of {_TITLES} titles", name, asked, "-o", session.path(name))
        session.expect(str(pl.read_csv(session.path(name))["probability_1"].count()), _TITLES)
    for name in ("best_category", "same_product", "candidates"):
        session.call(f"`{name}`", f"SELECT * FROM {name}(%s)", titles.head(30))
    _offers(session, titles)
    _edits(session, [str(id) for id in range(0, session.rows, session.rows // 20)])


def _offers(session: Session, titles: pl.Series) -> None:
    # Every other offer has only a brand, so that the model is unsure of it.
    title = pl.when(pl.col("id") % 2 == 0).then("title").otherwise(pl.col("title").str.head(7))
    offers = titles.to_frame().with_row_index("id", session.rows).with_columns(title=title)
    path = session.file("offers.csv", offers)
    session.command(f"`load` of {_TITLES} offers", "load", "products", path, "--category", "none")
    session.call("`review_queue`, the first 100", "SELECT * FROM review_queue LIMIT 100")
    keys = f'echo {"1" * _DECISIONS} | "$0" review'
    session.keep(f"`review`, {_DECISIONS} decisions", session.run("sh", "-c", keys, STREAMER))
    session.expect("by_people FROM streamer.product_totals", _DECISIONS)


def _edits(session: Session, ids: list[str]) -> None:
    session.call("`products`, by id", "SELECT * FROM products WHERE product_id = %s", ids)
    in_category = "SELECT * FROM products WHERE category = %s LIMIT 100"
    session.call("`products`, by category", in_category, ["department 5 > category 5"] * 5)
    session.call("`set_category`", "SELECT set_category(%s, 'moved')", ids)
    session.call("`delete_product`", "SELECT delete_product(%s)", ids)
    renames = {
        "of a department": "'department 2', 'other'",
        "that merges the two largest": "'department 1 > category 1', 'department 0 > category 0'",
    }
    for what, names in renames.items():
        session.call(f"`rename_category` {what}", f"SELECT rename_category({names})", [None])
