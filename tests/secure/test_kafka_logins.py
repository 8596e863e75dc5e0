"""Kafka over TLS and with each SASL mechanism, through both clients."""

import json
import re
import tomllib
from functools import partial
from pathlib import Path

import pytest
from confluent_kafka.admin import AclBinding, AclBindingFilter

from streamer.config.settings import load_settings
from streamer.errors import SettingsError
from streamer.local.folder import Folder
from streamer.pipeline.kafka.client.producer import Producer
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
from tests.support.processes import command_lines, descendants

pytestmark = pytest.mark.system

PASSWORD_MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
PAGE = Path(__file__).parents[2] / "docs" / "connections.md"
EXAMPLES = re.findall(r"```toml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
both_clients = pytest.mark.parametrize("kafka_client", CLIENTS)


@pytest.fixture
def login(listeners, authority, broker, monkeypatch):
    """`login(mechanism)` gives right settings. With no mechanism, a certificate logs in."""
    monkeypatch.syspath_prepend(Path(__file__).parent)

    def settings(mechanism=None, protocol="SASL_SSL"):
        if mechanism is None:
            protocol = "SSL"
            certificate, key = authority.issue("client", f"{SECRET} key")
            proof = {"cert_file": certificate, "key_file": key, "key_password": f"{SECRET} key"}
        elif mechanism == "OAUTHBEARER":
            proof = {"token_provider": "tokens:valid"}
        else:
            proof = {"username": "counter", "password": f"{SECRET} kafka"}
        values = proof | {
            "servers": listeners[protocol],
            "security_protocol": protocol,
            "sasl_mechanism": mechanism,
            "ca_file": authority.file,
        }
        return {f"kafka_{name}": value for name, value in values.items()}

    return settings


@pytest.fixture
def refused(broker, command):
    """Run a consumer whose login fails. The client repeats a refused login until this timeout."""
    options = '{"bootstrap_timeout_ms": 2000}'
    return partial(command, "consume", "--drain", check=False, kafka_options=options)


@both_clients
@pytest.mark.parametrize("mechanism", [None, *PASSWORD_MECHANISMS, "OAUTHBEARER"])
def test_counts_over_tls(login, mechanism, kafka_client, broker, command, sql):
    assert_counts_in_secret(broker, command, sql, kafka_client=kafka_client, **login(mechanism))


@both_clients
def test_several_processes_log_in_with_a_password_from_a_file(
    login, kafka_client, broker, spawn, sql, tmp_path
):
    settings = login("SCRAM-SHA-512", "SASL_PLAINTEXT")
    file = tmp_path / "password"
    file.write_text(settings.pop("kafka_password") + "\n")
    settings |= {"kafka_password_file": file, "kafka_client": kafka_client}
    send_clicks(broker, 40)
    consumer = spawn("consume", "--processes", 2, log_level="debug", **settings)
    eventually(lambda: sql("SELECT events FROM streamer.totals"), [(40,)])
    assert_no_secret(" ".join(consumer.args), command_lines(descendants(consumer)))
    consumer.terminate()
    assert consumer.wait() == 0, consumer.log.read_text()
    assert_no_secret(consumer.log.read_text())
    assert sql("SELECT events, positives FROM streamer.totals") == [(40, 10)]


def test_send_and_status_log_in_too(login, broker, command, sql, tmp_path):
    (tmp_path / "clicks.csv").write_text("user,item,clicked\nu,ad,1\nv,ad,0\n")
    for arguments in (
        ["send", "interactions", "clicks.csv"],
        ["consume", "--drain"],
        ["status"],
        ["status", "--json"],
    ):
        result = command(*arguments, log_level="debug", **login("SCRAM-SHA-256"))
        assert_no_secret(result.stdout, result.stderr)
    assert sql("SELECT events, positives FROM streamer.totals") == [(2, 1)]


@pytest.mark.parametrize(
    ("mechanism", "kafka_client"), [("PLAIN", "kafka-python"), ("SCRAM-SHA-512", "confluent")]
)
def test_a_wrong_password_gets_one_sentence(login, mechanism, kafka_client, refused):
    settings = login(mechanism) | {"kafka_password": f"wrong {SECRET}"}
    result = refused(kafka_client=kafka_client, **settings)
    assert_one_sentence(result, "login")


@pytest.mark.parametrize(
    ("mechanism", "mistake", "cause"),
    [
        ("OAUTHBEARER", {"kafka_token_provider": "tokens:expired"}, "login"),
        ("PLAIN", {"kafka_security_protocol": "PLAINTEXT"}, "SECURITY_PROTOCOL"),
        (None, {"kafka_key_password": f"wrong {SECRET}"}, "KEY_PASSWORD"),
        (None, {"kafka_cert_file": None, "kafka_key_file": None}, "CERT_FILE"),
    ],
)
def test_other_mistakes_get_one_sentence(login, mechanism, mistake, cause, refused):
    result = refused(**login(mechanism) | mistake)
    assert_one_sentence(result, cause)


def test_a_broker_signed_by_a_stranger_is_refused(login, refused, tmp_path):
    settings = login("PLAIN") | {"kafka_ca_file": Authority(tmp_path, "stranger").file}
    assert_one_sentence(refused(**settings), "not trusted")


@both_clients
def test_sasl_extensions_go_with_every_token(
    login, kafka_client, token_logins, broker, command, sql
):
    settings = login("OAUTHBEARER", "SASL_PLAINTEXT")
    settings["kafka_sasl_extensions"] = '{"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}'
    token_logins.clear()
    assert_counts_in_secret(broker, command, sql, kafka_client=kafka_client, **settings)
    assert token_logins
    for sent in token_logins:
        assert {b"logicalCluster=lkc-1", b"identityPoolId=pool-2"} <= set(sent.split(b"\1"))


@pytest.mark.parametrize(
    ("extensions", "provider"),
    [({"a": "b"}, None), ({"auth": "b"}, "a:b"), ({"a_b": "c"}, "a:b"), ({"a": "b\1c=d"}, "a:b")],
)
def test_sasl_extensions_that_cannot_be_sent(extensions, provider):
    with pytest.raises(SettingsError, match="kafka_sasl_extensions"):
        load_settings(kafka_sasl_extensions=extensions, kafka_token_provider=provider)


@pytest.fixture
def limited(login):
    return login("PLAIN") | {"kafka_username": "limited", "kafka_password": SECRET}


def allow(broker, operation, kind, name):
    acl = kind, name, "LITERAL", "User:limited", "*", operation, "ALLOW"
    [created] = broker.admin.create_acls([AclBinding(*acl)]).values()
    created.result()
    eventually(lambda: len(broker.admin.describe_acls(AclBindingFilter(*acl)).result()), 1)


def test_send_names_the_acl_that_it_needs(limited, broker, command):
    Path("clicks.csv").write_text("user,item,clicked\nu,ad,1\n")
    send = partial(command, "send", "interactions", "clicks.csv", check=False, **limited)
    # With no right to write to any topic, Kafka refuses the producer before its first record.
    for operation, topic in ("READ", broker.interactions), ("WRITE", broker.products):
        assert_one_sentence(send(), f"Write ACL on `{broker.interactions}`")
        allow(broker, operation, "TOPIC", topic)
    assert_one_sentence(send(), f"Write ACL on `{broker.interactions}`")
    allow(broker, "WRITE", "TOPIC", broker.interactions)
    assert "Sent 1 interaction" in send(check=True).stdout


@both_clients
def test_reading_needs_only_the_documented_acls(
    limited, kafka_client, broker, addresses, command, sql
):
    for topic in broker.interactions, broker.products:
        allow(broker, "READ", "TOPIC", topic)
    allow(broker, "READ", "GROUP", addresses["group"])
    assert_counts_in_secret(broker, command, sql, kafka_client=kafka_client, **limited)


def test_requests_stay_within_what_event_hubs_takes(broker, settings, own_home):
    topic = broker.create(partitions=8)
    values = [bytes(1000)] * 8000 + [bytes(1_040_000)] + [bytes(200_000)] * 20
    with Producer(settings, topic) as producer:
        producer.send(values)
        producer.flush()
    assert producer.delivered == len(values)
    # The client would try again, and in the end get smaller requests through by chance.
    assert "larger than 1046528" not in Folder(own_home, "kafka").log.read_text()


def test_the_documented_settings_are_valid():
    assert EXAMPLES
    Path("secret").write_text(SECRET)
    for example in EXAMPLES:
        Path("streamer.toml").write_text(re.sub(r"/run/secrets/\w+", "secret", example))
        load_settings()


def test_the_documented_options_for_event_hubs_send_and_count(login, broker, command, sql):
    [example] = [tomllib.loads(text) for text in EXAMPLES if "servicebus" in text]
    settings = login("PLAIN") | {
        "kafka_options": json.dumps(example["kafka_options"]),
        "kafka_session_seconds": example["kafka_session_seconds"],
    }
    Path("clicks.csv").write_text("user,item,clicked\nu,ad,1\nv,ad,0\n")
    command("send", "interactions", "clicks.csv", **settings)
    command("consume", "--drain", **settings)
    assert sql("SELECT events, positives FROM streamer.totals") == [(2, 1)]
