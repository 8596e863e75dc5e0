"""Alembic's entry point. `streamer migrate` hands it a connection in an open transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    # Apart from any Alembic history that the user has in the same database.
    version_table_schema="streamer_data",
)
context.run_migrations()
