"""kafka-python's private parts are used in one file, and are the ones that were tested."""

import ast
import hashlib
import importlib
import inspect
from pathlib import Path

import streamer
from streamer.pipeline.kafka.client import internals

# If one changes, read the change against internals.py, run tests/pipeline/kafka, tests/secure and
# tests/pipeline/files/test_send.py, and only then update its digest and pyproject.toml's range.
DIGESTS = {
    "kafka.admin.client": "bdde4025bace",
    "kafka.cluster": "0211e98058df",
    "kafka.consumer.fetcher": "414f72bfe51f",
    "kafka.consumer.group": "351e52ea4b5e",
    "kafka.net.compat": "50501d25ddac",
    "kafka.net.connection": "e61163afc515",
    "kafka.net.manager": "d27dd2d44a45",
    "kafka.net.transport": "922ca6b1877d",
    "kafka.producer.kafka": "9672877b74e8",
    "kafka.producer.producer_batch": "4ece612b83b3",
    "kafka.producer.record_accumulator": "a5c82e3f295d",
    "kafka.producer.sender": "543abf560048",
    "kafka.protocol.frame": "29a26621a0ff",
    "kafka.record.default_records": "77d33d7a8a1d",
    "kafka.record.memory_records": "ef7bf0878f01",
}
# What other files may import: documented classes, and the wire format's codecs and messages.
PUBLIC = (
    "kafka.admin",
    "kafka.codec",
    "kafka.coordinator.assignors",
    "kafka.errors",
    "kafka.net.sasl.oauth",
    "kafka.partitioner",
    "kafka.protocol",
    "kafka.record.util",
    "kafka.structs",
)


def digest(module):
    """Of the code alone, so that a new comment changes nothing."""
    lines = inspect.getsource(importlib.import_module(module)).splitlines()
    kept = [line.strip() for line in lines if not line.strip().startswith("#")]
    return hashlib.sha256("".join(kept).encode()).hexdigest()[:12]


def test_the_private_parts_have_not_changed():
    assert {module: digest(module) for module in DIGESTS} == DIGESTS


def private_uses(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    modules = [name for name in modules if name and name.partition(".")[0] == "kafka"]
    attributes = [
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and node.attr not in ("_replace", "_asdict", "__name__")
        and ast.unparse(node.value) != "self"
    ]
    hidden = [name for name in modules if name != "kafka" and not name.startswith(PUBLIC)]
    return hidden + attributes if modules else []


def test_only_one_file_uses_them():
    files = Path(streamer.__file__).parent.rglob("*.py")
    assert [path for path in files if private_uses(path)] == [Path(internals.__file__)]
