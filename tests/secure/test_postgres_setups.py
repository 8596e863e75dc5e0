"""PostgreSQL over TLS, behind PgBouncer, and with a streaming replica."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg2
import pytest
from sqlalchemy import make_url

from streamer.local.folder import Folder, free_port, is_listening
from streamer.local.postgres_programs import account, programs
from streamer.local.stack import local_stack
from tests.secure.certificates import Authority
from tests.secure.checks import (
    SECRET,
    assert_counts_in_secret,
    assert_no_secret,
    assert_one_sentence,
    send_clicks,
)
from tests.support.commands import eventually
from tests.support.kafka import CLIENTS
from tests.support.postgres import changed_url, new_database, query
from tests.support.servers import need_program

pytestmark = pytest.mark.system

# One server connection for every few clients, so that anything left in a session is met again.
PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""
LEFT_IN_SESSION = """
SELECT name FROM pg_settings
WHERE source = 'session' AND setting <> reset_val AND name <> 'application_name'
UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
UNION ALL SELECT relname::text FROM pg_class WHERE relpersistence = 't'
UNION ALL SELECT name FROM pg_prepared_statements
"""
QUESTIONS = """
SELECT streamer.spm_score('u0', 'ad'), streamer.score('u0', 'ad'), streamer.plsa_score('u0', 'ad'),
       (SELECT item_id FROM streamer.recommend('nobody', 1)),
       (SELECT category FROM streamer.classify('red shoes', 1)),
       (SELECT product_id FROM streamer.candidates('red shoes', 1)),
       (SELECT count(*) FROM streamer.explain('red shoes')),
       (SELECT count(*) FROM streamer.top_words('Shoes'))
"""


def verified(url, authority):
    return f"{url}?sslmode=verify-full&sslrootcert={authority.file}"


@pytest.mark.parametrize("kafka_client", CLIENTS)
def test_counts_over_tls(kafka_client, database_url, authority, broker, command, sql):
    url = verified(database_url, authority)
    assert_counts_in_secret(broker, command, sql, database_url=url, kafka_client=kafka_client)


def test_the_connection_is_encrypted_and_status_hides_the_password(
    database_url, authority, command
):
    url = verified(database_url, authority)
    question = "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert "TLSv1.3" in command("sql", question, database_url=url).stdout
    for arguments in (["status"], ["status", "--json"]):
        result = command(*arguments, database_url=url, log_level="debug", check=False)
        assert result.stdout
        assert_no_secret(result.stdout, result.stderr)


def test_a_server_signed_by_a_stranger_is_refused(database_url, command, tmp_path):
    url = verified(database_url, Authority(tmp_path, "stranger"))
    assert_one_sentence(
        command("migrate", database_url=url, check=False), "certificate verify failed"
    )


def test_a_wrong_password_gets_one_sentence(database_url, broker, command):
    url = changed_url(database_url, password=f"wrong-{SECRET}")
    result = command("consume", database_url=url, check=False)
    assert_one_sentence(result, "password authentication failed")


@pytest.fixture
def pooled_url(own_server_url, database_url):
    """An empty database of a plain owner, through PgBouncer in transaction mode."""
    program, owner, port = need_program("pgbouncer"), make_url(database_url), free_port()
    with (
        new_database(own_server_url, options=f"OWNER {owner.username}") as url,
        tempfile.TemporaryDirectory() as folder,
    ):
        Path(folder, "users.txt").write_text(f'"{owner.username}" "{owner.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            PGBOUNCER.format(server_port=owner.port, port=port)
        )
        # Like PostgreSQL, it refuses to run as root.
        for path in (folder, *Path(folder).iterdir()):
            shutil.chown(path, account().get("user", os.geteuid()))
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=folder, **account()) as process:
            try:
                eventually(lambda: is_listening(port))
                yield changed_url(database_url, port=port, database=make_url(url).database)
            finally:
                process.kill()


def fill(broker, command, **settings):
    send_clicks(broker, 400)
    product = {"id": "p1", "title": "red shoes", "category": "Shoes"}
    broker.send(broker.products, [product, b"not JSON"])
    command("consume", "--drain", "--processes", 2, **settings)
    command("work", "--once", **settings)


@pytest.mark.parametrize("kafka_client", CLIENTS)
def test_the_whole_job_runs_through_pgbouncer(kafka_client, pooled_url, broker, command):
    settings = {"database_url": pooled_url, "kafka_client": kafka_client}
    command("migrate", **settings)
    fill(broker, command, **settings)
    command("retry", check=False, **settings)
    assert json.loads(command("status", "--json", check=False, **settings).stdout)
    assert query(pooled_url, "SELECT events, positives FROM streamer.totals") == [(400, 100)]
    assert query(pooled_url, QUESTIONS)[0][3:6] == ("ad", "Shoes", "p1")
    assert query(pooled_url, "SELECT count(*) > 0 FROM streamer.evaluations") == [(True,)]
    assert [query(pooled_url, LEFT_IN_SESSION) for _ in range(3)] == [[], [], []]


@pytest.fixture
def replica_port(own_home, own_server_url, database_url, tmp_path):
    primary, replica = Folder(own_home, "postgres"), Folder(tmp_path / "replica", "postgres")
    with programs() as folder:
        backup = [folder / "pg_basebackup", "-d", own_server_url, "-D", replica.data]
        subprocess.run([*backup, "--write-recovery-conf", "-c", "fast", "--no-sync"], check=True)
    for path in (replica.data, *replica.data.rglob("*")):
        shutil.chown(path, primary.data.stat().st_uid)
    shutil.copy(primary.path / "password", replica.path)
    with local_stack(replica.path.parent, kafka=False):
        yield replica.port()


def test_a_replica_gives_a_reader_the_same_answers(
    replica_port, own_server_url, database_url, broker, command, sql
):
    query(own_server_url, f"CREATE ROLE reader LOGIN PASSWORD '{SECRET}'")
    command("grant", "reader")
    fill(broker, command)
    [(written,)] = sql("SELECT pg_current_wal_lsn()::text")
    owner_url = changed_url(database_url, port=replica_port)
    eventually(
        lambda: query(owner_url, "SELECT pg_last_wal_replay_lsn() >= %s", written), [(True,)]
    )

    url = changed_url(owner_url, username="reader", password=SECRET) + "?options=-csearch_path%3D"
    assert query(url, QUESTIONS) == sql(QUESTIONS)
    assert query(url, QUESTIONS)[0][0] == pytest.approx(15 / 58 + 1 / 4)
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        query(url, "TABLE streamer_data.ledger")
