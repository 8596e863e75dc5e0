"""The only code that talks to PostgreSQL. Its statements are in `sql/`."""
