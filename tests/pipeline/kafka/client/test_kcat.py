"""Events from a client that we did not write count the same, whatever the codec."""

import json
import subprocess

import pytest

from tests.support.kafka import CLIENTS
from tests.support.servers import need_program

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


@pytest.mark.parametrize("kafka_client", CLIENTS)
def test_kcat_with_each_codec(kafka_client, broker, cli, sql):
    kcat = [need_program("kcat"), "-P", "-b", broker.servers, "-t", broker.interactions]
    for codec in CODECS:
        events = ({"user": f"u{n % 10}", "item": codec, "clicked": n < 30} for n in range(1000))
        sent = subprocess.run(
            [*kcat, "-X", f"compression.codec={codec}", "-d", "msg"],
            input="\n".join(map(json.dumps, events)),
            capture_output=True,
            text=True,
            check=True,
        )
        # kcat falls back to no compression without a word, so read what it really sent.
        assert f", {'uncompressed' if codec == 'none' else codec})" in sent.stderr
    cli("consume", "--drain", kafka_client=kafka_client)
    assert sorted(sql("SELECT item_id, events, positives FROM streamer.item_probabilities")) == [
        (codec, 1000, 30) for codec in sorted(CODECS)
    ]
    assert sql("SELECT DISTINCT events, positives FROM streamer.user_probabilities") == [(500, 15)]
