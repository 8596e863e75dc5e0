-- name: incomplete
SELECT incomplete FROM streamer_data.totals;

-- name: stop_writers
SELECT streamer_data.lock_ledger();
SELECT streamer_data.lock_users(true);

-- name: lacking_recent
COPY (SELECT user_id FROM streamer_data.user_counts WHERE recent = '') TO STDOUT CSV;

-- name: set_recent
UPDATE streamer_data.user_counts c SET recent = substr(%(recent)s, skipped + 1, last_byte - skipped)
FROM (
    SELECT unnest(%(user_id)s::text[]), unnest(ends), unnest(0 || ends)
    FROM CAST(%(recent_ends)s AS integer[]) AS ends
) AS given (id, last_byte, skipped)
WHERE c.user_id = id COLLATE "C";

-- name: reset_clock
UPDATE streamer_data.totals
SET clock_us = DEFAULT, clock_users = DEFAULT, clock_times_us = DEFAULT, incomplete = false;

-- name: set_clock
UPDATE streamer_data.totals
SET (clock_us, clock_users, clock_times_us) = ROW((%(clock)s::streamer_data.clock).*);
UPDATE streamer_data.item_counts SET decayed_us = clock_us, heat = NULL
FROM streamer_data.totals WHERE decayed_us > clock_us + 3600000000;

-- name: clear_buckets
DELETE FROM streamer_data.item_buckets;
DELETE FROM streamer_data.bucket_positives;
