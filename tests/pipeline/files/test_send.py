"""A file sent through the broker counts as its rows say."""

import json

import pytest

from streamer.config.settings import Settings
from streamer.errors import InputError, SettingsError
from streamer.pipeline.files.send import send_file
from streamer.pipeline.kafka.client.sample import sample
from tests.pipeline.files.reading import file_options, write
from tests.support.counts import totals


def values(settings, topic):
    return [value for run in sample(settings, topic, 100) for value in run.values]


def test_ratings_go_as_clicks_so_the_consumer_needs_no_setting(broker, command, sql):
    rows = "".join(f"u{n},007,{n % 5},{1_700_000_000 + n}\n" for n in range(30_000))
    path = write(f"user,item,rating,time\n{rows}u,i,bad,\n")
    shown = command("send", "interactions", path, "--positive-rating", 4).stdout
    assert "Sent 30,000 interactions" in shown
    assert "1 from line 30002" in shown
    command("consume", "--drain")
    assert totals(sql) == (30_000, 6000)
    assert sql("SELECT count(*) FROM streamer_data.ledger WHERE weight < 0") == [(24_000,)]
    items = sql(
        "SELECT item_id, extract(epoch FROM last_event_at) FROM streamer.item_probabilities"
    )
    assert items == [("007", 1_700_029_999)]
    assert sql("SELECT min(counted) > 0 FROM streamer_data.offsets WHERE partition = 1") == [
        (True,)
    ]


@pytest.mark.parametrize(
    ("content", "sent"),
    [
        ("user,item,stars\nu,i,4.5", b'{"user":"u","item":"i","rating":"4.5"}'),
        (
            "user,item,type,time,id\nu,i,Click,5,e",
            b'{"user":"u","item":"i","type":"click","time":"1970-01-01T00:00:05Z","id":"e"}',
        ),
    ],
)
def test_what_is_sent(broker, settings, content, sent):
    send_file(settings, "interactions", write(content))
    assert values(settings, broker.interactions) == [sent]


def test_products_are_keyed_as_in_java_and_examples_stay_examples(broker, settings, command, sql):
    topic = broker.create(partitions=5, config={"cleanup.policy": "compact"})
    rows = "".join(f"p{n},shoe,Old\n" for n in range(20))
    path = write(f"id,title,category\n{rows}p0,boot,New\n,hat,Hats\n,hat,Hats\n")
    send_file(settings.model_copy(update={"products_topic": topic}), "products", path)
    java = broker.producer(partitioner="murmur2_random")
    for n in range(1, 11):
        broker.send(topic, [None], java, key=f"p{n}")
    places = {
        (run.key(row), run.partition)
        for run in sample(settings, topic, 100)
        for row in range(len(run.values))
    }
    assert len(places) == 22

    command("consume", "--drain", products_topic=topic)
    found = sql("SELECT category, products FROM streamer.category_priors")
    assert dict(found) == {"Old": 9, "New": 1, "Hats": 2}


def test_a_topic_that_takes_no_batch_this_large_is_an_error(broker, settings):
    topic = broker.create(config={"max.message.bytes": "2000"})
    path = write("user,item,click\n" + "u,i,1\n" * 100)
    with pytest.raises(SettingsError, match=r"max\.message\.bytes"):
        send_file(settings.model_copy(update={"interactions_topic": topic}), "interactions", path)


def test_a_missing_topic_or_broker_is_one_sentence(broker, command, closed_port):
    path = write("user,item,click\nu,i,1\n")
    missing = command("send", "interactions", path, check=False, interactions_topic="no-such-topic")
    assert missing.returncode == 1
    assert "has no topic `no-such-topic`" in missing.stderr
    down = command(
        *("send", "interactions", path),
        check=False,
        kafka_servers=f"127.0.0.1:{closed_port}",
        kafka_options='{"bootstrap_timeout_ms": 200}',
    )
    assert down.returncode == 1
    assert "Cannot reach Kafka" in down.stderr


def test_a_mapped_topic_is_not_sent_plain_events():
    settings = Settings(topics=[{"name": "t", "kind": "interactions", "fields": {"user": "a"}}])
    with pytest.raises(SettingsError, match="plain JSON"):
        send_file(settings, "interactions", write("user,item,click\nu,i,1\n"))


def test_lists_words_and_formats_are_settled_before_sending(broker, command, sql):
    slate = {"user": "u", "id": "r", "items": ["a", "b"], "time": "24050109"}
    path = write("\n".join(json.dumps(slate | {"type": w}) for w in ("view", "cart", "buy", "x")))
    words = "--impression", "view", "--click", "cart,buy", "--other-types", "filter"
    shown = command("send", "interactions", path, *words, "--time-format", "%y%m%d%H").stdout
    assert "Sent 6 interactions" in shown
    assert "1 filtered" in shown
    command("consume", "--drain")
    assert totals(sql) == (2, 4)
    assert sql("SELECT DISTINCT time_us FROM streamer_data.ledger") == [(1_714_554_000_000_000,)]


def test_availability_and_deletions_are_sent(broker, command, sql):
    rows = "p,hat,Hats,no,2030-01-01,\nq,cap,Hats,yes,,\nq,,,,,true\n"
    command("send", "products", write(f"id,title,category,available,expires_at,__deleted\n{rows}"))
    command("consume", "--drain")
    found = sql("SELECT available, extract(year FROM expires_at) FROM streamer.products")
    assert found == [(False, 2030)]


@pytest.mark.parametrize("meaning", [{"weights": {"click": 2}}, {"context": {"os": ["os"]}}])
def test_what_plain_events_cannot_carry_is_refused(meaning):
    path = write("user,item,type,os\nu,i,click,a\n")
    with pytest.raises(InputError, match="use `streamer load`"):
        send_file(Settings(), "interactions", path, file_options(**meaning))


def test_no_file_of_a_folder_is_sent_until_all_can_be(broker, command, settings):
    write("user,item,click\nu,i,1\n", "log/a.csv")
    write("user,item\nu,i\n", "log/b.csv")
    assert "because of log/b.csv" in command("send", "interactions", "log", check=False).stderr
    write("user,item,click\nu,j,1\n", "log/b.csv")
    assert "In 2 of 2 files: Sent 2" in command("send", "interactions", "log").stdout
    assert len(values(settings, broker.interactions)) == 2
