"""Databases for tests, reached without the code under test."""

import uuid
from contextlib import closing, contextmanager

import psycopg2
from sqlalchemy import make_url

# Other tests share the server, so only this database's sessions count.
LOCK_WAITS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


def query(url, statement, *parameters):
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters or None)
            return None if cursor.description is None else cursor.fetchall()


def changed_url(url, **parts):
    """The URL with another `database`, `username`, `password`, `host` or `port`."""
    return make_url(url).set(**parts).render_as_string(hide_password=False)


@contextmanager
def new_database(server_url, template_url=None, options=""):
    name = f"test_{uuid.uuid4().hex}"
    template = make_url(template_url).database if template_url else "template0"
    query(server_url, f"CREATE DATABASE {name} TEMPLATE {template} {options}")
    try:
        yield changed_url(server_url, database=name)
    finally:
        query(server_url, f"DROP DATABASE {name} WITH (FORCE)")
