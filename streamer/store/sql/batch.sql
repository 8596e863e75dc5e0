-- name: move_offsets
-- The guard: an offset moves only from the value that this writer believes it has.
-- The timeouts keep a frozen writer from holding its locks for ever.
SET LOCAL application_name = 'streamer writer';
SET LOCAL idle_in_transaction_session_timeout = '20s';
SET LOCAL lock_timeout = '10s';
SET LOCAL statement_timeout = 0;
SET LOCAL jit = off;
SELECT FROM streamer_data.offsets
WHERE (source_id, partition) IN (
    SELECT * FROM unnest(%(source_ids)s::integer[], %(partitions)s::integer[])
)
ORDER BY source_id, partition FOR NO KEY UPDATE;
UPDATE streamer_data.offsets o
SET next_offset = coalesce(m.next_offset, o.next_offset),
    reached_ms = coalesce(m.reached_ms, o.reached_ms),
    updated_at = CASE WHEN m.start IS NULL THEN o.updated_at ELSE now() END,
    counted = o.counted + m.counted,
    rejected = o.rejected + m.rejected,
    filtered = o.filtered + m.filtered
FROM unnest(
    %(source_ids)s::integer[], %(partitions)s::integer[], %(starts)s::bigint[],
    %(next_offsets)s::bigint[], %(reached_ms)s::bigint[], %(counted)s::bigint[],
    %(rejected)s::bigint[], %(filtered)s::bigint[]
) AS m(source_id, partition, start, next_offset, reached_ms, counted, rejected, filtered)
WHERE (o.source_id, o.partition) = (m.source_id, m.partition)
  AND o.next_offset = coalesce(m.start, o.next_offset);

-- name: hold_off_forgetting
-- Two statements, so that the second sees a marker committed while the first waited.
SELECT streamer_data.lock_users(false);
SELECT (extract(epoch FROM max(barred_until)) * 1000000)::bigint FROM streamer_data.forgotten_users;

-- name: recount
UPDATE streamer_data.offsets
SET counted = counted + %(counted)s, rejected = rejected + %(rejected)s,
    duplicates = duplicates + %(duplicates)s, forgotten = forgotten + %(forgotten)s
WHERE (source_id, partition) = (%(source_id)s, %(number)s);

-- name: end_frozen_writers
-- No timeout reaches a server process that waits for its client in the middle of a COPY.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user
  AND application_name = 'streamer writer' AND wait_event_type = 'Client'
  AND state = 'active' AND query_start < now() - interval '19 seconds';
