-- Rates are differences between samples of the offsets table.
--
-- A partition's wait is the time since the broker first reported an end offset that counting has
-- still not reached. It uses no record's timestamp, since producers set those as they like.

CREATE OR REPLACE VIEW streamer.ingest_rates AS
SELECT s.name AS source, p.sampled_at, p.seconds, p.counted, p.rejected, p.lag
FROM streamer_data.samples p JOIN streamer_data.sources s ON s.id = p.source_id;

COMMENT ON VIEW streamer.ingest_rates IS
    'Each topic every five seconds of the last day, for as long as a consumer or worker ran.';
COMMENT ON COLUMN streamer.ingest_rates.source IS 'The topic.';
COMMENT ON COLUMN streamer.ingest_rates.sampled_at IS 'The end of the period, the same for each topic.';
COMMENT ON COLUMN streamer.ingest_rates.seconds IS 'Its length. Divide by it for a rate.';
COMMENT ON COLUMN streamer.ingest_rates.counted IS 'Records counted in it.';
COMMENT ON COLUMN streamer.ingest_rates.rejected IS 'Records rejected in it.';
COMMENT ON COLUMN streamer.ingest_rates.lag IS 'The topic''s lag at its end.';

CREATE OR REPLACE VIEW streamer.partition_lag AS
SELECT p.source, p.partition, p.lag,
       coalesce(extract(epoch FROM greatest(now() - (
           SELECT min(m.seen_at) FROM streamer_data.lag_marks m
           WHERE (m.source_id, m.partition) = (s.id, p.partition) AND m.end_offset > p.next_offset
       ), interval '0')), 0)::double precision AS wait_seconds,
       p.next_offset, p.updated_at, p.lag_checked_at,
       coalesce(p.lag_checked_at < now() - interval '30 s', true) AS stale,
       coalesce(
           (SELECT bool_or(p.source = ANY(h.topics)) FROM streamer_data.heartbeats h), true
       ) AS wanted,
       b.cause AS obstacle
FROM streamer.consumer_progress p
JOIN streamer_data.sources s ON s.name = p.source AND s.origin = 'topic' AND s.retired_at IS NULL
LEFT JOIN streamer_data.obstacles b ON (b.source_id, b.partition) = (s.id, p.partition)
WHERE p.origin = 'topic';

COMMENT ON VIEW streamer.partition_lag IS 'How far behind each partition is, in offsets and in time.';
COMMENT ON COLUMN streamer.partition_lag.source IS 'The topic.';
COMMENT ON COLUMN streamer.partition_lag.partition IS 'The partition.';
COMMENT ON COLUMN streamer.partition_lag.lag IS 'Offsets still to count.';
COMMENT ON COLUMN streamer.partition_lag.wait_seconds IS
    'The oldest uncounted record has waited at least this long.';
COMMENT ON COLUMN streamer.partition_lag.next_offset IS 'Everything before it is counted.';
COMMENT ON COLUMN streamer.partition_lag.updated_at IS 'When next_offset last moved.';
COMMENT ON COLUMN streamer.partition_lag.lag_checked_at IS 'When the broker was last asked.';
COMMENT ON COLUMN streamer.partition_lag.stale IS
    'Whether that was over 30 seconds ago, so that the true lag may be higher.';
COMMENT ON COLUMN streamer.partition_lag.wanted IS
    'False once no consumer in `processes` is set to read the topic. Its lag is then no failure.';
COMMENT ON COLUMN streamer.partition_lag.obstacle IS
    'What keeps it from being counted: `no leader`, `silent leader`, `open transaction`, or'
    ' `unassigned` if none of the running consumers has it. Otherwise NULL.';

-- A file has no samples, so all that it counted stands against its recent rejects.
--
-- Rejects have stopped once none has come for 15 seconds, and so many records have counted since
-- that the recent share would have rejected ten of them.
CREATE OR REPLACE VIEW streamer.source_totals AS
SELECT s.name AS source, s.kind, s.origin, o.counted, o.rejected, o.filtered, o.duplicates,
       o.forgotten, o.updated_at, coalesce(r.records, 0) AS recent_rejected,
       recent.share AS recent_rejected_share, r.last_at AS last_rejected_at,
       coalesce(r.last_at < now() - interval '15 s' AND recent.share * (o.counted - (
           SELECT p.counted_total FROM streamer_data.samples p
           WHERE p.source_id = s.id AND p.sampled_at >= r.last_at ORDER BY p.sampled_at LIMIT 1
       )) >= 10, false) AS rejects_stopped,
       rates.*
FROM streamer_data.sources s
JOIN (
    SELECT source_id, sum(counted)::bigint AS counted, sum(rejected)::bigint AS rejected,
           sum(filtered)::bigint AS filtered, sum(duplicates)::bigint AS duplicates,
           sum(forgotten)::bigint AS forgotten, max(updated_at) AS updated_at
    FROM streamer_data.offsets GROUP BY source_id
) o ON o.source_id = s.id
LEFT JOIN (
    SELECT source_id, max(last_at) AS last_at,
           sum(records) FILTER (WHERE minute >= streamer_data.recent_since())::bigint AS records
    FROM streamer_data.reject_tallies GROUP BY source_id
) r ON r.source_id = s.id
CROSS JOIN LATERAL (
    SELECT coalesce(r.records / nullif(r.records + o.counted - coalesce((
        SELECT p.counted_total FROM streamer_data.samples p
        WHERE p.source_id = s.id AND p.sampled_at < streamer_data.recent_since()
        ORDER BY p.sampled_at DESC LIMIT 1
    ), 0), 0)::double precision, 0) AS share
) AS recent
-- Rates run from a sample up to the last commit, so they move as soon as the totals do. A consumer
-- that has just started has no such sample, and what it has read is from the last few seconds.
LEFT JOIN LATERAL (
    SELECT * FROM streamer_data.samples p
    WHERE p.source_id = s.id AND p.sampled_at < now() - interval '3 s'
    ORDER BY p.sampled_at DESC LIMIT 1
) AS was ON true
LEFT JOIN LATERAL (
    SELECT greatest(o.counted - coalesce(was.counted_total, 0), 0) / seconds AS counted_per_second,
           greatest(o.rejected - coalesce(was.rejected_total, 0), 0) / seconds
               AS rejected_per_second,
           greatest(o.filtered + o.duplicates + o.forgotten - coalesce(
               was.filtered_total + was.duplicates_total + was.forgotten_total, 0
           ), 0) / seconds AS skipped_per_second
    FROM least(extract(epoch FROM now() - was.sampled_at)::double precision, 12) AS seconds
    WHERE s.origin = 'topic' AND greatest(was.sampled_at, o.updated_at) > now() - interval '12 s'
) AS rates ON true
WHERE s.retired_at IS NULL;

COMMENT ON VIEW streamer.source_totals IS 'What became of the records of each topic and each file.';
COMMENT ON COLUMN streamer.source_totals.source IS 'The topic or file.';
COMMENT ON COLUMN streamer.source_totals.kind IS '`interactions` or `products`.';
COMMENT ON COLUMN streamer.source_totals.origin IS '`topic` or `file`.';
COMMENT ON COLUMN streamer.source_totals.counted IS 'As in `consumer_progress`, over all partitions.';
COMMENT ON COLUMN streamer.source_totals.rejected IS 'Likewise.';
COMMENT ON COLUMN streamer.source_totals.filtered IS 'Likewise.';
COMMENT ON COLUMN streamer.source_totals.duplicates IS 'Likewise.';
COMMENT ON COLUMN streamer.source_totals.forgotten IS 'Likewise.';
COMMENT ON COLUMN streamer.source_totals.updated_at IS 'When a record was last read.';
COMMENT ON COLUMN streamer.source_totals.recent_rejected IS
    'Stored rejects from the last ten minutes.';
COMMENT ON COLUMN streamer.source_totals.recent_rejected_share IS
    'Their share of the records counted or rejected in that time.';
COMMENT ON COLUMN streamer.source_totals.last_rejected_at IS 'When a record was last rejected.';
COMMENT ON COLUMN streamer.source_totals.rejects_stopped IS
    'Whether a topic had recent rejects, and its records have counted since without another.';
COMMENT ON COLUMN streamer.source_totals.counted_per_second IS
    'Over the last 3 to 12 seconds. NULL for a file, and while no consumer or worker runs.';
COMMENT ON COLUMN streamer.source_totals.rejected_per_second IS 'Likewise.';
COMMENT ON COLUMN streamer.source_totals.skipped_per_second IS
    'Likewise, for records that were filtered, duplicates or from forgotten users.';
