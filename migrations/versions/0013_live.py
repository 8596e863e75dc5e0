"""Counts by time, users' recent items, and the model that combines them."""

from streamer.database.migrate import run_sql_beside

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    run_sql_beside(__file__)
