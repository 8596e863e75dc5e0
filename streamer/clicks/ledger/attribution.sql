-- name: any_context
SELECT EXISTS (SELECT FROM streamer_data.context_counts);

-- name: plain_impressions
SELECT user_id, item_id, time_us, context
FROM (SELECT DISTINCT unnest(%(user_id)s::text[]), unnest(%(item_id)s::text[])) AS pairs (u, i), LATERAL (
    SELECT * FROM streamer_data.ledger_rows
    WHERE user_id = u COLLATE "C" AND item_id = i COLLATE "C" AND kind = 2 AND context IS NOT NULL
    ORDER BY position DESC LIMIT 100
) AS impressions
ORDER BY position;

-- name: due
SELECT EXISTS (SELECT FROM streamer_data.context_counts) AND s.changes IS DISTINCT FROM t.changes
FROM streamer_data.serving s, streamer_data.totals t;
