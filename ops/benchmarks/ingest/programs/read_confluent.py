"""Read the topic and do nothing else, with the bare confluent-kafka client."""

from confluent_kafka import Consumer
from job import JOB

consumer = Consumer(
    {
        "bootstrap.servers": JOB.kafka_servers,
        "group.id": JOB.group,
        "auto.offset.reset": "earliest",
        "check.crcs": True,
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
    }
)
consumer.subscribe([JOB.topic])
read = 0
while read < JOB.events:
    read += len(consumer.consume(min(20_000, JOB.events - read), 0.1))
consumer.close()
