-- name: append_rows
SELECT streamer_data.append_rows(%(batch)s);

-- name: capped_contexts
SELECT * FROM streamer_data.capped_contexts(%(contexts)s::text[]);

-- name: count_retraction
UPDATE streamer_data.totals SET retractions = retractions + 1;

-- name: take_rows
DELETE FROM streamer_data.plain_rows
WHERE tid >= %(first)s AND tid < %(beyond)s AND source_id = %(source_id)s RETURNING *;
