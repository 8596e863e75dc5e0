-- name: lock
SELECT streamer_data.lock_ledger();

-- name: next_position
SELECT nextval('streamer_data.ledger_position');

-- name: labels
SELECT shard, source_id, position, size, first_time_us, last_time_us, expired, erased
FROM streamer_data.ledger_segments
WHERE %(source_id)s IS NULL OR source_id = %(source_id)s
ORDER BY position, shard;

-- name: marks
SELECT position FROM streamer_data.fit_marks ORDER BY 1;

-- name: write
COPY streamer_data.ledger_segments FROM STDIN (FORMAT binary);

-- name: read_shard
COPY (
    SELECT * FROM streamer_data.ledger_segments WHERE shard = %(shard)s
) TO STDOUT (FORMAT binary);

-- name: read_segments
COPY (
    SELECT * FROM streamer_data.ledger_segments WHERE (shard, source_id, position) IN (
        SELECT unnest(%(shards)s), unnest(%(source_ids)s), unnest(%(positions)s)
    )
) TO STDOUT (FORMAT binary);

-- name: take_segments
COPY (
    DELETE FROM streamer_data.ledger_segments WHERE (shard, source_id, position) IN (
        SELECT unnest(%(shards)s), unnest(%(source_ids)s), unnest(%(positions)s)
    ) RETURNING *
) TO STDOUT (FORMAT binary);

-- name: pages
SELECT pg_relation_size('streamer_data.ledger_rows') / current_setting('block_size')::integer;

-- name: copy_rows
COPY (
    WITH chosen AS ({})
    SELECT position, source_id, user_id, item_id, time_us, kind, timed::text, events, positives,
           weight, context
    FROM chosen
) TO STDOUT CSV;

-- name: read_rows
SELECT * FROM streamer_data.plain_rows WHERE tid >= %(first)s AND tid < %(beyond)s;
