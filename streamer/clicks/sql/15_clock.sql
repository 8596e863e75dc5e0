-- Models age events by the stream's own clock. So a replayed log scores as it did live, and an
-- outage flattens nothing.
--
-- Of the last 50 users who had an event, the clock follows the one with the fifth latest time, or
-- with fewer users the second. So no single user can move it. It never goes back, and never passes
-- the real time. models/stream.py keeps the same clock.

-- The clock once these rows are in.
CREATE OR REPLACE FUNCTION streamer_data.next_clock(
    user_ids text[], times_us bigint[], timed boolean[]
) RETURNS streamer_data.clock LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    clock streamer_data.clock;
    latest_us bigint[];
BEGIN
    SELECT clock_us, clock_users, clock_times_us INTO clock FROM streamer_data.totals;
    SELECT (array_agg(hash ORDER BY place))[:50], (array_agg(time_us ORDER BY place))[:50],
           array_agg(time_us ORDER BY time_us DESC) FILTER (WHERE time_us IS NOT NULL)
    INTO clock.users, clock.times_us, latest_us
    FROM (
        SELECT hash, min(place) AS place,
               coalesce(max(time_us) FILTER (WHERE place < 0), max(time_us)) AS time_us
        FROM (
            SELECT hashtext(id COLLATE "C"), CASE WHEN has_time THEN time_us END, -place
            FROM unnest(user_ids, times_us, timed) WITH ORDINALITY g (id, time_us, has_time, place)
            WHERE id IS NOT NULL
            UNION ALL
            SELECT * FROM unnest(clock.users, clock.times_us) WITH ORDINALITY
        ) AS arrivals (hash, time_us, place)
        GROUP BY hash
    ) AS last_users;
    IF latest_us IS NOT NULL THEN
        clock.time_us := greatest(clock.time_us, least(
            latest_us[least(cardinality(latest_us), greatest(cardinality(latest_us) / 10, 2), 5)],
            streamer_data.microseconds(statement_timestamp())
        ));
    END IF;
    RETURN (clock.time_us, coalesce(clock.users, '{}'), coalesce(clock.times_us, '{}'));
END $$;

CREATE OR REPLACE FUNCTION streamer_data.forget_in_clock(user_ids text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE streamer_data.totals SET (clock_users, clock_times_us) = (
        SELECT coalesce(array_agg(hash), '{}'), coalesce(array_agg(time_us), '{}')
        FROM unnest(clock_users, clock_times_us) AS last_users (hash, time_us)
        WHERE hash NOT IN (SELECT hashtext(id COLLATE "C") FROM unnest(user_ids) id)
    );
END $$;

CREATE OR REPLACE VIEW streamer.stream_clock AS
SELECT CASE WHEN clock_us > -(2 ^ 60) THEN streamer_data.instant(clock_us) END AS stream_time
FROM streamer_data.totals;

COMMENT ON VIEW streamer.stream_clock IS 'One row: the present, as the click models see it.';
COMMENT ON COLUMN streamer.stream_clock.stream_time IS
    'The latest time that several users'' events have reached; NULL until events have times. For a '
    'log of the past, give it to `trending` as `until`.';
