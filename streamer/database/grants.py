"""Roles that may read the public schema."""

from streamer.database.connections import Connection
from streamer.database.statements import Statements, run_generated
from streamer.errors import InputError

SQL = Statements(__file__)


def add_reader(connection: Connection, role: str, edits: bool = False) -> None:
    """With `edits` the role may also edit the catalogue. Without, it no longer may."""
    run_generated(connection, SQL.revoke_edits(connection, role=role))
    if SQL.add_reader(connection, role=role, edits=edits).rowcount == 0:
        raise InputError(f"There is no role `{role}`: create it first, with CREATE ROLE.")
    run_generated(connection, SQL.admit(connection, role=role))
    renew_grants(connection)


def renew_grants(connection: Connection) -> None:
    """Open what is readable to each reader."""
    run_generated(connection, SQL.grants(connection))
