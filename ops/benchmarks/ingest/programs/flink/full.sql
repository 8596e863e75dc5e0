-- The two counts, each item's counts by five minutes, and a row of history for each event.
-- The four statements share one scan of the topic.

CREATE TABLE stamped (`time` BIGINT, arrived TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL)
LIKE interactions;

-- An event without a time takes its Kafka timestamp, as in Streamer.
CREATE VIEW events AS
SELECT `user`, item, clicked, CASE
    WHEN `time` IS NOT NULL THEN `time`
    ELSE 1000 * CAST(timestampdiff(SECOND, to_timestamp_ltz(0, 3), arrived) AS BIGINT)
END AS time_ms
FROM stamped;

CREATE TABLE item_windows (
    start_ms BIGINT, item_id STRING, events BIGINT, positives BIGINT,
    PRIMARY KEY (start_ms, item_id) NOT ENFORCED
) WITH ('table-name' = 'item_windows', $sink);

CREATE TABLE history (user_id STRING, item_id STRING, clicked BOOLEAN, time_ms BIGINT)
WITH ('table-name' = 'history', $sink);

EXECUTE STATEMENT SET BEGIN
INSERT INTO user_counts
SELECT `user`, count(*), count(*) FILTER (WHERE clicked) FROM events GROUP BY `user`;
INSERT INTO item_counts
SELECT item, count(*), count(*) FILTER (WHERE clicked) FROM events GROUP BY item;
INSERT INTO item_windows
SELECT time_ms / 300000 * 300000, item, count(*), count(*) FILTER (WHERE clicked)
FROM events GROUP BY time_ms / 300000 * 300000, item;
INSERT INTO history SELECT * FROM events;
END;
