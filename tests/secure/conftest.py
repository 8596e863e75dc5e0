"""Servers of these tests' own, since they secure, copy and restart them."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from ops.chaos.relay import Relay
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import migrate
from streamer.local.folder import Folder, free_port
from streamer.local.stack import local_stack
from tests.secure.certificates import Authority
from tests.secure.checks import SECRET
from tests.support.commands import eventually
from tests.support.postgres import changed_url, new_database, query
from tests.support.servers import need_kafka

OWNER = {"username": "owner", "password": f"{SECRET}@/%pg"}
LISTENERS = ("SSL", "SASL_SSL", "SASL_PLAINTEXT")
SECURITY = "org.apache.kafka.common.security"
BROKER_SETTINGS = """
listeners=PLAINTEXT://$broker,CONTROLLER://$controller,{listeners}
advertised.listeners=PLAINTEXT://$broker,{advertised}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,{protocols}
ssl.keystore.type=PEM
ssl.keystore.location={keystore}
ssl.truststore.type=PEM
ssl.truststore.location={authority}
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:counter;User:CN=client
# Above this size Azure Event Hubs closes the connection, and so does this broker.
socket.request.max.bytes=1046528
"""
LOGINS = {
    "plain": (
        f'plain.PlainLoginModule required user_counter="{SECRET} kafka" user_limited="{SECRET}"'
    ),
    "scram-sha-256": "scram.ScramLoginModule required",
    "scram-sha-512": "scram.ScramLoginModule required",
    "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b"',
}


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"), "trusted")


@pytest.fixture(scope="session")
def own_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("stack")
    yield home
    shutil.rmtree(home)


@pytest.fixture(scope="session")
def token_logins():
    """Each OAUTHBEARER login that the broker has got over SASL_PLAINTEXT, as it was sent."""
    return []


@pytest.fixture(scope="session")
def listeners(own_home, authority, token_logins):
    """The broker's addresses by security protocol.

    The user `counter` may do anything. `limited`, who logs in with PLAIN, needs ACLs.
    """

    def watch(_, data):
        if b"auth=Bearer" in data:
            token_logins.append(data)

    need_kafka()
    folder = Folder(own_home, "kafka").path
    keystore = folder / "keystore.pem"
    keystore.write_text("".join(file.read_text() for file in authority.issue("broker")))
    ports = {name: free_port() for name in LISTENERS}
    relay = Relay(ports["SASL_PLAINTEXT"], watch)
    advertised = ports | {"SASL_PLAINTEXT": relay.port}
    addresses = {name: f"127.0.0.1:{port}" for name, port in advertised.items()}
    (folder / "extra.properties").write_text(
        BROKER_SETTINGS.format(
            listeners=",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            advertised=",".join(f"{name}://{address}" for name, address in addresses.items()),
            protocols=",".join(f"{name}:{name}" for name in LISTENERS),
            keystore=keystore,
            authority=authority.file,
        )
        + "".join(
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config={SECURITY}.{login};\n"
            for listener in ("sasl_ssl", "sasl_plaintext")
            for mechanism, login in LOGINS.items()
        )
    )
    with closing(relay), local_stack(own_home, database=False) as stack:
        admin = AdminClient({"bootstrap.servers": stack.kafka_servers, "log_level": 0})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            credential = UserScramCredentialUpsertion(
                "counter", ScramCredentialInfo(mechanism, 4096), f"{SECRET} kafka".encode()
            )
            admin.alter_user_scram_credentials([credential])["counter"].result()
        yield addresses | {"PLAINTEXT": stack.kafka_servers}


@pytest.fixture
def kafka_servers(listeners):
    return listeners["PLAINTEXT"]


@pytest.fixture(scope="session")
def own_server_url(own_home, authority):
    """A superuser's URL, on a server that offers TLS."""
    with local_stack(own_home, kafka=False) as stack:
        data = own_home / "postgres" / "data"
        for file in authority.issue("server"):
            copy = Path(shutil.copy(file, data))
            shutil.chown(copy, data.stat().st_uid)
            copy.chmod(0o600)
        query(stack.database_url, "ALTER SYSTEM SET ssl = on")
        query(stack.database_url, "SELECT pg_reload_conf()")
        eventually(lambda: query(stack.database_url, "SHOW ssl"), [("on",)])
        yield stack.database_url


@pytest.fixture(scope="session")
def own_template_url(own_server_url):
    """A migrated database of the plain role `owner`."""
    query(own_server_url, f"CREATE ROLE owner LOGIN PASSWORD '{OWNER['password']}'")
    with new_database(own_server_url, options="OWNER owner") as url:
        with Database(changed_url(url, **OWNER)) as database:
            migrate(database, Settings())
        yield url


@pytest.fixture
def database_url(own_server_url, own_template_url):
    """A migrated database, as its plain owner."""
    with new_database(own_server_url, own_template_url, "OWNER owner") as url:
        yield changed_url(url, **OWNER)
