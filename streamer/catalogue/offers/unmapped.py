"""A file with no category column is one of offers, unless that column has only been renamed."""

from streamer.database.connections import Database
from streamer.database.statements import Statements
from streamer.errors import InputError
from streamer.pipeline.files.events import EventFile

SQL = Statements(__file__)


def refuse_lost_categories(database: Database, file: EventFile) -> None:
    """Raise if a column that was not found would take their categories from stored products."""
    if not file.mapping.lacks_category:
        return
    for piece in file.pieces():
        ids = [product.id for product in piece.decoded.products if product.categories == ()]
        with database.transaction() as connection:
            product_id = SQL.categorised(connection, ids=ids).scalar()
        if product_id is not None:
            raise InputError(
                f"No column has a category's name, so products such as {product_id!r} would lose"
                " theirs: pass --category with its column, or --category none to make them offers."
            )
