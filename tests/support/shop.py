"""A small catalogue on which the model is sure of some offers, and unsure of others."""

from tests.support.counts import Feed

KINDS = {
    "Kitchen > Kettles": "steel electric kettle",
    "Kitchen > Pans": "iron frying pan",
    "Shoes": "leather running shoe",
}
SURE, UNSURE = "steel electric kettle", "helium party balloon"


def labelled(category, title, count=30):
    return [
        {"id": f"{category} {n}", "title": f"{title} {n}", "category": category}
        for n in range(count)
    ]


CATALOGUE = [product for kind in KINDS.items() for product in labelled(*kind)]


def stocked(database):
    """A topic of products that has delivered the catalogue."""
    feed = Feed(database, "products", "products")
    feed.write(CATALOGUE)
    return feed


def decisions(sql, *ids):
    """Each product's category and who decided it, or None if there is no such product."""
    rows = sql("SELECT product_id, category, decided_by FROM streamer.products")
    return [next((row[1:] for row in rows if row[0] == id), None) for id in ids]


def queue(sql):
    return sorted(sql("SELECT product_id, reason FROM streamer.review_queue"))
