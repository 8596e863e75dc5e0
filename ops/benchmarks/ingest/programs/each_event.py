"""The plain way: one upsert statement and one commit for each event."""

import json
from itertools import islice

import psycopg2
from job import JOB
from kafka import KafkaConsumer

ADD = """
WITH users AS (
    INSERT INTO user_counts AS c (user_id, events, positives) VALUES (%(user)s, 1, %(clicked)s::int)
    ON CONFLICT (user_id) DO UPDATE
    SET events = c.events + 1, positives = c.positives + excluded.positives
)
INSERT INTO item_counts AS c (item_id, events, positives) VALUES (%(item)s, 1, %(clicked)s::int)
ON CONFLICT (item_id) DO UPDATE
SET events = c.events + 1, positives = c.positives + excluded.positives
"""

connection = psycopg2.connect(**JOB.database)
connection.autocommit = True
cursor = connection.cursor()
consumer = KafkaConsumer(
    JOB.topic, bootstrap_servers=JOB.kafka_servers, auto_offset_reset="earliest"
)
for record in islice(consumer, JOB.events):
    cursor.execute(ADD, json.loads(record.value))
consumer.close()
