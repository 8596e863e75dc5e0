-- name: retract
DELETE FROM streamer_data.likes WHERE source_id = %(source_id)s;

-- name: has_untimed
SELECT EXISTS (SELECT FROM streamer_data.likes WHERE position IS NULL);

-- name: drop_untimed
DELETE FROM streamer_data.likes WHERE position IS NULL;

-- name: merge
-- A user's many rows become one, which has each item once, with its last time and largest weight.
WITH scattered AS (
    SELECT user_id FROM streamer_data.likes GROUP BY user_id, source_id HAVING count(*) > 16
    LIMIT 100000
), taken AS (
    DELETE FROM streamer_data.likes WHERE user_id IN (TABLE scattered) RETURNING *
), items AS (
    SELECT source_id, user_id, item_id, max(weights[n - untimed]) AS weight,
           max(ARRAY[coalesce(times_us[n - untimed], 0), position, n]) AS latest,
           max(position) AS position, max(times_us[n - untimed]) AS time_us
    FROM taken, CAST(cardinality(item_ids) - cardinality(times_us) AS integer) AS untimed,
         unnest(item_ids) WITH ORDINALITY AS i (item_id, n)
    GROUP BY source_id, user_id, item_id
)
INSERT INTO streamer_data.likes (source_id, user_id, position, item_ids, times_us, weights)
SELECT source_id, user_id, max(position), array_agg(item_id ORDER BY time_us IS NOT NULL, latest),
       (array_agg(time_us ORDER BY latest) FILTER (WHERE time_us IS NOT NULL))
           [count(time_us) - %(timed_items)s + 1:],
       (array_agg(weight ORDER BY latest) FILTER (WHERE time_us IS NOT NULL))
           [count(time_us) - %(timed_items)s + 1:]
FROM items GROUP BY source_id, user_id;
