-- name: extent
SELECT changes, clock_us FROM streamer_data.totals;

-- name: prefer_indexes
SET LOCAL enable_seqscan = off; SET LOCAL jit = off;

-- name: counts
COPY (
    SELECT place, events, positives
    FROM unnest(%(ids)s::text[]) WITH ORDINALITY AS given (id, place), LATERAL (
        SELECT * FROM streamer_data.user_counts WHERE user_id = id COLLATE "C" LIMIT 1
    ) AS counts
) TO STDOUT CSV;
