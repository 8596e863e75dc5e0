-- Each item has its skips and positives at seven half-lives: 10 minutes, 1, 6 and 36 hours, 9 and
-- 54 days, and for ever. A skip is an event that is no positive. It weighs the odds of its context,
-- so that being skipped in a poor slot says less about the item.
--
-- Commits keep these up, and the worker sets them right in each cycle: see decayed_counts.py.

-- What is left of 1 after this long. The limit keeps exp from underflowing, which is an error.
CREATE OR REPLACE FUNCTION streamer_data.left_after(age_us bigint, half_life_s double precision)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN exp(float8larger(int8larger(age_us, 0) * (-ln(2::float8) / 1e6 / half_life_s), -200));

CREATE OR REPLACE FUNCTION streamer_data.half_lives_s()
RETURNS double precision[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '{600, 3600, 21600, 129600, 777600, 4665600, Infinity}'::double precision[];

CREATE OR REPLACE FUNCTION streamer_data.decay(age_us bigint)
RETURNS double precision[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[
    streamer_data.left_after(age_us, (streamer_data.half_lives_s())[1]),
    streamer_data.left_after(age_us, (streamer_data.half_lives_s())[2]),
    streamer_data.left_after(age_us, (streamer_data.half_lives_s())[3]),
    streamer_data.left_after(age_us, (streamer_data.half_lives_s())[4]),
    streamer_data.left_after(age_us, (streamer_data.half_lives_s())[5]),
    streamer_data.left_after(age_us, (streamer_data.half_lives_s())[6]),
    1
];

-- `counts` times `decay`, plus `more`. The tiny term keeps a product from underflowing.
CREATE OR REPLACE FUNCTION streamer_data.decayed_sum(
    counts double precision[], decay double precision[], more double precision[]
) RETURNS double precision[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[
    (counts[1] + 1e-100) * decay[1] + more[1], (counts[2] + 1e-100) * decay[2] + more[2],
    (counts[3] + 1e-100) * decay[3] + more[3], (counts[4] + 1e-100) * decay[4] + more[4],
    (counts[5] + 1e-100) * decay[5] + more[5], (counts[6] + 1e-100) * decay[6] + more[6],
    counts[7] + more[7]
];

-- A value that the fit has not seen counts as `(other)`, or else as the average.
CREATE OR REPLACE FUNCTION streamer_data.context_log_odds(context jsonb)
RETURNS double precision LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT coalesce(sum(coalesce(
            (SELECT e.log_odds FROM streamer_data.context_effects e
             WHERE e.field = f.key COLLATE "C" AND e.value = f.value COLLATE "C"),
            (SELECT e.log_odds FROM streamer_data.context_effects e
             WHERE e.field = f.key COLLATE "C" AND e.value = '(other)' AND f.value IS NOT NULL)
        )), 0)
        FROM jsonb_each_text(context) f
    );
END $$;

-- The odds of each of these contexts, by its text.
CREATE OR REPLACE FUNCTION streamer_data.context_odds(contexts text[])
RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF array_remove(contexts, NULL) <> '{}' THEN
        RETURN (
            SELECT jsonb_object_agg(c, exp(streamer_data.context_log_odds(c::jsonb)))
            FROM (SELECT DISTINCT unnest(contexts) COLLATE "C") AS given (c)
            WHERE c IS NOT NULL AND EXISTS (SELECT FROM streamer_data.context_effects)
        );
    END IF;
    RETURN NULL;
END $$;

-- These rows times `sign`, added up by item as of the clock. A later row counts as of the clock,
-- and one with no time as if it were very old.
CREATE OR REPLACE FUNCTION streamer_data.item_sums(
    r streamer_data.ledger_columns, sign integer, clock_us bigint, odds jsonb
) RETURNS TABLE (
    item_id text, events bigint, positives bigint, time_us bigint,
    decayed_skips double precision[], decayed_positives double precision[]
) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT id, sign * sum(events)::bigint, sign * sum(positives)::bigint, max(time_us),
           ARRAY[sum(s * d[1]), sum(s * d[2]), sum(s * d[3]), sum(s * d[4]), sum(s * d[5]),
                 sum(s * d[6]), sum(s)],
           ARRAY[sum(p * d[1]), sum(p * d[2]), sum(p * d[3]), sum(p * d[4]), sum(p * d[5]),
                 sum(p * d[6]), sum(p)]
    FROM (
        SELECT id COLLATE "C", events, positives, time_us,
               sign * (events - positives) * coalesce((odds -> context)::float8, 1) AS s,
               (sign * positives)::float8 AS p,
               streamer_data.decay(CASE WHEN timed THEN clock_us - time_us ELSE 1::bigint << 60 END) AS d
        FROM (
            SELECT unnest(r.item_id), unnest(r.events), unnest(r.positives), unnest(r.time_us),
                   unnest(r.timed), unnest(r.context)
        ) AS given (id, events, positives, time_us, timed, context)
        OFFSET 0
    ) AS weighed
    GROUP BY id
$$;

-- Heat orders the items that are new or rising, for an index. It grows by 2 whenever the surprise
-- in the last hour's positives doubles, and by 2 with each hour, so an earlier rise sinks by itself.
-- An item that is no surprise has none.
CREATE OR REPLACE FUNCTION streamer_data.heat(surprise double precision, clock_us bigint)
RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN surprise >= 0.7 THEN floor(2 * (ln(surprise) / ln(2::float8) + clock_us / 3.6e9::float8)) END;

-- How far `positives` is above what was expected, in standard deviations.
CREATE OR REPLACE FUNCTION streamer_data.surprise(
    positives double precision, expected double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (positives - expected) / sqrt(float8larger(expected, 0) + 1);

-- For a steady item: its count at a half-life of an hour, over what that at 36 hours has beyond it.
CREATE OR REPLACE FUNCTION streamer_data.steady_ratio(stream_age_us bigint)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN stream_age_us > 600000000 THEN 1 / (
    36 * (1 - streamer_data.left_after(stream_age_us, 129600))
        / (1 - streamer_data.left_after(stream_age_us, 3600)) - 1
) ELSE 0 END;

CREATE OR REPLACE FUNCTION streamer_data.hourly_surprise(
    positives double precision[], steady_ratio double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN streamer_data.surprise(positives[2], (positives[4] - positives[2]) * steady_ratio);

-- For items whose decayed counts have been corrected.
CREATE OR REPLACE FUNCTION streamer_data.reheat(item_ids text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    steady double precision := streamer_data.steady_ratio(
        (SELECT clock_us FROM streamer_data.totals) - (SELECT min(start_us) FROM streamer_data.item_buckets)
    );
BEGIN
    UPDATE streamer_data.item_counts
    SET heat = streamer_data.heat(streamer_data.hourly_surprise(decayed_positives, steady), decayed_us)
    WHERE item_id = ANY (item_ids);
END $$;

CREATE OR REPLACE FUNCTION streamer_data.hottest_items(k integer)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_seqscan = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT item_id FROM streamer_data.item_counts WHERE heat IS NOT NULL
        ORDER BY heat DESC LIMIT k
    );
END $$;
