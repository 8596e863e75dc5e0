"""The service as a plain database owner, and the roles that `grant` lets in."""

import uuid

import psycopg2
import pytest

from streamer.database.connections import Database
from tests.database.schema import READS
from tests.support.counts import Feed, click
from tests.support.postgres import changed_url, new_database, query

FORBIDDEN = [
    "SELECT streamer.forget_user('u')",
    "SELECT streamer.forget_users('{u}')",
    "SELECT streamer_data.lock_users(true)",
    "SELECT payload FROM streamer.rejected_events",
    "SELECT r FROM streamer.rejected_events r",
    "SELECT * FROM streamer_data.ledger",
    "DELETE FROM streamer.user_probabilities",
    "UPDATE streamer.totals SET events = 0",
    "CREATE TABLE streamer.mine ()",
]


@pytest.fixture
def roles(server_url):
    suffix = uuid.uuid4().hex[:8]
    names = {"owner": f"owner_{suffix}", "reader": f'Read"er; %s {suffix}', "other": f"o_{suffix}"}
    quoted = ['"' + name.replace('"', '""') + '"' for name in names.values()]
    for name in quoted:
        query(server_url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    yield names
    query(server_url, f"DROP ROLE {', '.join(quoted)}")


@pytest.fixture
def urls(server_url, roles):
    with new_database(server_url, options=f"OWNER {roles['owner']}") as url:
        yield {
            part: changed_url(url, username=name, password="secret") for part, name in roles.items()
        }


def test_a_granted_role_reads_scores_and_nothing_more(command, roles, urls):
    command("migrate", database_url=urls["owner"])
    with Database(urls["owner"]) as database:
        Feed(database).write([click(), click(item="j", clicked=False), b"private"])
        Feed(database, "products", "products").write([{"title": "shoe", "category": "Shoes"}])
    command("grant", roles["reader"], database_url=urls["owner"])

    views = query(urls["owner"], "SELECT viewname FROM pg_views WHERE schemaname = 'streamer'")
    whole = {name for (name,) in views} - {"rejected_events", "health"}
    reads = READS + [f"TABLE streamer.{name}" for name in sorted(whole)]
    # A message may say how long ago something happened.
    reads.append(
        "SELECT name, state, regexp_replace(message, '[0-9]+ seconds?', '') FROM streamer.health"
    )
    # Look-alikes that come first on the caller's path change nothing.
    hostile = (
        "CREATE TEMP TABLE totals (); SET search_path = pg_temp; SET transaction_read_only = on;"
    )
    for statement in reads:
        assert query(urls["reader"], hostile + statement) == query(urls["owner"], statement)
    for statement in FORBIDDEN:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            query(urls["reader"], statement)
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        query(urls["other"], READS[0])
    assert query(urls["owner"], "SELECT streamer.forget_user('u')") == [(2,)]


@pytest.mark.parametrize("role", ["nobody_at_all", "public"])
def test_an_unknown_role_is_named(command, role):
    assert f"no role `{role}`" in command("grant", role, check=False).stderr
