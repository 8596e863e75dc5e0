-- Items' counts by the events' own times. A bucket is five minutes for the two days before the
-- stream's clock, an hour for 30 days, and a day before that. The edges are those of UTC.

CREATE OR REPLACE FUNCTION streamer_data.floored(time_us bigint, width_us bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN time_us - (time_us % width_us + width_us) % width_us;

-- Where five-minute buckets begin, and where hourly ones do.
CREATE OR REPLACE FUNCTION streamer_data.minutes_from(clock_us bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN streamer_data.floored(clock_us, 3600000000) - 2 * 86400000000;

CREATE OR REPLACE FUNCTION streamer_data.hours_from(clock_us bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN streamer_data.floored(clock_us, 86400000000) - 30 * 86400000000;

-- The start of the bucket that holds a time. As the clock goes on, buckets only ever merge.
CREATE OR REPLACE FUNCTION streamer_data.bucket(time_us bigint, clock_us bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN time_us >= streamer_data.minutes_from(clock_us) THEN streamer_data.floored(time_us, 300000000)
    WHEN time_us >= streamer_data.hours_from(clock_us) THEN streamer_data.floored(time_us, 3600000000)
    ELSE streamer_data.floored(time_us, 86400000000)
END;

CREATE OR REPLACE FUNCTION streamer_data.apply_to_item_buckets(
    r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH sums AS (
        SELECT streamer_data.bucket(time_us, clock.time_us) AS start_us, id COLLATE "C",
               sign * sum(events)::bigint AS events, sign * sum(positives)::bigint AS positives
        FROM (
            SELECT unnest(r.item_id), unnest(r.events), unnest(r.positives), unnest(r.time_us)
        ) AS given (id, events, positives, time_us)
        WHERE events + positives > 0 GROUP BY 1, 2
    ), appended AS (
        INSERT INTO streamer_data.item_buckets (start_us, item_ids, events, positives)
        SELECT start_us, array_agg(id), array_agg(events), array_agg(positives)
        FROM sums GROUP BY start_us
    )
    INSERT INTO streamer_data.bucket_positives AS b (item_id, start_us, positives)
    SELECT id, start_us, positives FROM sums
    WHERE positives <> 0 AND start_us >= streamer_data.minutes_from(clock.time_us) ORDER BY 1, 2
    ON CONFLICT (item_id, start_us) DO UPDATE SET positives = b.positives + excluded.positives;
END $$;

-- The entries of the buckets that start from `from_us` and before `until_us`. A row counts in the
-- bucket that it belongs to now, whether or not the worker has rolled it up yet.
CREATE OR REPLACE FUNCTION streamer_data.bucket_entries(from_us bigint, until_us bigint, clock_us bigint)
RETURNS TABLE (start_us bigint, item_id text, events bigint, positives bigint)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT streamer_data.bucket(start_us, clock_us), unnest(item_ids), unnest(events), unnest(positives)
    FROM streamer_data.item_buckets
    WHERE start_us >= from_us AND start_us < until_us + 86400000000
      AND streamer_data.bucket(start_us, clock_us) BETWEEN from_us AND until_us - 1
$$;
