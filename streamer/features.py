"""Joins the features to the pipeline and the database, which import neither of them."""

from streamer.catalogue.products import apply_products, prepare_products, retract_products
from streamer.clicks.ledger.recounting import complete_upgrade
from streamer.clicks.ledger.writing import add_interactions, retract_interactions
from streamer.config.settings import Settings
from streamer.database.connections import Connection, Database
from streamer.pipeline.commit import FeatureWriter, Writers

WRITERS = Writers(
    interactions=FeatureWriter(add_interactions, retract_interactions),
    products=FeatureWriter(apply_products, retract_products),
)


def migrate(database: Database, settings: Settings) -> bool:
    """Create or upgrade the schema. Return whether its revision changed."""
    # Alembic is slow to import, and most commands never migrate.
    from streamer.database.migrate import migrate_schema

    def finish(connection: Connection) -> None:
        prepare_products(connection, settings)
        complete_upgrade(connection)

    return migrate_schema(database, finish)
