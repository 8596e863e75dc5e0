-- name: due
SELECT bucket_us AS start_us, max(start_us) AS last_us, sum(cardinality(events)) AS entries
FROM (
    SELECT start_us, b.events, streamer_data.bucket(start_us, clock_us) AS bucket_us,
           count(*) OVER (PARTITION BY streamer_data.bucket(start_us, clock_us)) AS rows
    FROM streamer_data.item_buckets b, streamer_data.totals
) AS stored
WHERE rows > 1 OR start_us > bucket_us GROUP BY 1 ORDER BY 1;

-- name: expire_positives
-- A day's margin keeps it away from the rows that a writer with an earlier clock may hold.
DELETE FROM streamer_data.bucket_positives
WHERE start_us < (SELECT streamer_data.minutes_from(clock_us) - 86400000000 FROM streamer_data.totals);

-- name: merge
SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
WITH taken AS (
    DELETE FROM streamer_data.item_buckets b USING streamer_data.totals
    WHERE start_us BETWEEN %(first_us)s AND %(last_us)s
      AND streamer_data.bucket(start_us, clock_us) = ANY (%(starts_us)s::bigint[])
    RETURNING streamer_data.bucket(start_us, clock_us) AS start_us, item_ids, b.events, b.positives
)
INSERT INTO streamer_data.item_buckets (start_us, item_ids, events, positives)
SELECT start_us, array_agg(id), array_agg(events), array_agg(positives)
FROM (
    SELECT start_us, id, sum(events)::bigint AS events, sum(positives)::bigint AS positives
    FROM (
        SELECT start_us, unnest(item_ids), unnest(events), unnest(positives) FROM taken
    ) AS entries (start_us, id, events, positives)
    GROUP BY 1, 2
) AS sums
WHERE events <> 0 OR positives <> 0 GROUP BY start_us;
