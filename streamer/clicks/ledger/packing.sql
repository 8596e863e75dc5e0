-- name: extent
SELECT brin_summarize_new_values('streamer_data.ledger_rows_position');
SELECT coalesce(min(position), 1), coalesce(max(position), 0), count(*) > count(position)
FROM streamer_data.ledger_rows;

-- name: prefer_indexes
-- The table fills and empties between two cycles, so its statistics mislead.
SET LOCAL enable_seqscan = off; SET LOCAL jit = off;

-- name: take_format_1
DELETE FROM streamer_data.plain_rows
WHERE tid >= %(first)s AND tid < %(beyond)s AND stored_position IS NULL RETURNING *;

-- name: take_rows
DELETE FROM streamer_data.plain_rows
WHERE stored_position >= %(first)s AND stored_position < %(beyond)s RETURNING *;

-- name: positions
SELECT DISTINCT position FROM streamer_data.ledger_segments
WHERE position BETWEEN %(first)s AND %(last)s ORDER BY 1;

-- name: horizon
SELECT min(position), streamer_data.microseconds(now()) FROM streamer_data.ledger_rows;
