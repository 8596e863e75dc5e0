"""Alembic revisions for tables; `api/` holds the views and functions, edited in place."""
