-- Reading the counts by time, which 15_time_buckets.sql keeps.

-- The five-minute edge at or before `until - period`.
CREATE OR REPLACE FUNCTION streamer_data.period_start_us(caller text, period interval, until timestamptz)
RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE SET timezone = 'UTC' AS $$
BEGIN
    IF period IS NULL OR period <= interval '0' OR isfinite(period) IS NOT TRUE THEN
        RAISE '%: period is %, and must be a positive interval', caller, period USING ERRCODE = '22023';
    ELSIF isfinite(until) IS NOT TRUE THEN
        RAISE '%: until is %, and must be a time', caller, until USING ERRCODE = '22023';
    END IF;
    RETURN streamer_data.floored(streamer_data.microseconds(until - period), 300000000);
END $$;

CREATE OR REPLACE FUNCTION streamer.item_rates(period interval, until timestamptz DEFAULT now())
RETURNS TABLE (item_id text, events bigint, positives bigint, probability double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    from_us bigint := streamer_data.period_start_us('item_rates', period, until);
    until_us bigint := streamer_data.microseconds(until);
    clock_us bigint := (SELECT t.clock_us FROM streamer_data.totals t);
BEGIN
    RETURN QUERY
    SELECT s.item_id COLLATE "default", s.events, s.positives, streamer_data.rate(s.events, s.positives)
    FROM (
        SELECT e.item_id COLLATE "C", sum(e.events)::bigint AS events, sum(e.positives)::bigint AS positives
        FROM streamer_data.bucket_entries(from_us, until_us, clock_us) e GROUP BY 1
    ) s
    WHERE s.events + s.positives > 0;
END $$;

COMMENT ON FUNCTION streamer.item_rates IS
    'Each item''s counts by the events'' own times, from `until - period` up to but not including '
    '`until`, as of the last commit. Exact where both ends are on a bucket''s edge: 5 minutes for '
    'the stream''s last two days, a UTC hour for 30 days, and a UTC day before that.';

CREATE OR REPLACE FUNCTION streamer.trending(
    period interval DEFAULT '1 hour', k integer DEFAULT 10, category text DEFAULT NULL,
    until timestamptz DEFAULT now()
) RETURNS TABLE (item_id text, positives bigint, score double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    from_us bigint := streamer_data.period_start_us('trending', period, until);
    until_us bigint := streamer_data.microseconds(until);
    length_us bigint := until_us - from_us;
    clock_us bigint := (SELECT t.clock_us FROM streamer_data.totals t);
    -- The past is 24 periods, or as much as the stream has.
    past_us bigint := least(from_us, greatest(
        from_us - 24 * least(length_us, 1e17::bigint),
        (SELECT min(b.start_us) FROM streamer_data.item_buckets b)
    ));
    separator text;
    ids text[] COLLATE "C";
    present bigint[];
    past bigint[];
BEGIN
    IF k < 0 THEN
        RAISE 'trending: k is %, and must not be negative', k USING ERRCODE = '22023';
    END IF;
    IF past_us < streamer_data.minutes_from(clock_us) THEN
        SELECT array_agg(id), array_agg(now), array_agg(before) INTO ids, present, past FROM (
            SELECT e.item_id COLLATE "C", sum(e.positives) FILTER (WHERE e.start_us >= from_us),
                   sum(e.positives) FILTER (WHERE e.start_us < from_us)
            FROM streamer_data.bucket_entries(past_us, until_us, clock_us) e
            WHERE e.positives <> 0 GROUP BY 1
        ) AS sums (id, now, before)
        WHERE now > 0;
    ELSE
        -- For the present of a busy stream, only the hottest items are looked at.
        IF k <= 100 AND category IS NULL AND length_us BETWEEN 1800000000 AND 6900000000
            AND clock_us BETWEEN from_us AND until_us + 300000000
            AND EXISTS (SELECT FROM streamer_data.bucket_positives OFFSET 5000)
        THEN
            ids := streamer_data.hottest_items(4 * k + 20);
        END IF;
        IF (cardinality(ids) = 4 * k::bigint + 20) IS NOT TRUE THEN
            ids := ARRAY(
                SELECT DISTINCT b.item_id FROM streamer_data.bucket_positives b
                WHERE b.start_us >= from_us AND b.start_us < until_us
            );
        END IF;
        SELECT array_agg(id), array_agg(now), array_agg(before) INTO ids, present, past
        FROM unnest(ids) id, LATERAL (
            SELECT sum(b.positives) FILTER (WHERE b.start_us >= from_us),
                   sum(b.positives) FILTER (WHERE b.start_us < from_us)
            FROM streamer_data.bucket_positives b
            WHERE b.item_id = id AND b.start_us >= past_us AND b.start_us < until_us
        ) AS sums (now, before)
        WHERE now > 0;
    END IF;
    IF category IS NOT NULL THEN
        SELECT c.category_separator INTO separator FROM streamer_data.classifier c;
    END IF;

    RETURN QUERY
    SELECT item COLLATE "default", now, rise FROM (
        SELECT item, now, rise
        FROM unnest(ids, present, past) AS sums (item, now, before), LATERAL (
            SELECT coalesce(sum(w.positives) FILTER (WHERE w.time_us >= from_us), 0),
                   coalesce(sum(w.positives) FILTER (WHERE w.time_us < from_us), 0)
            FROM streamer_data.withheld_rows w
            WHERE w.item_id = item AND w.time_us >= past_us AND w.time_us < until_us
        ) AS withheld (withheld_now, withheld_before), streamer_data.surprise(
            now - withheld_now,
            greatest(before - withheld_before, 0) * length_us::float8 / greatest(from_us - past_us, 1)
        ) AS rise
        WHERE rise > 0 ORDER BY rise DESC, item OFFSET 0
    ) AS rising
    WHERE (SELECT true FROM streamer_data.ineligible_items i WHERE i.id = item LIMIT 1) IS NULL
      AND ($3 IS NULL OR (
          SELECT streamer_data.in_category(c.categories, $3, separator)
          FROM streamer_data.catalogue c WHERE c.id = item
      ))
    ORDER BY rise DESC, item LIMIT k;
END $$;

COMMENT ON FUNCTION streamer.trending IS
    'The `k` items whose positives in the period are furthest above their own pace in the 24 '
    'periods before, as of the last commit. `score` is that gap in standard deviations. `category` '
    'includes its subcategories. Deleted, unavailable and expired products are left out.';
