-- Forgetting takes a user's rows out of the ledger, and applies them to the projections negated.

-- Whoever changes rows that are in the ledger takes this first, and lock_users after it. Writers
-- that only append never wait for it.
CREATE OR REPLACE FUNCTION streamer_data.lock_ledger() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM streamer_data.lock_alone('streamer_data.ledger_lock');
END $$;

-- A column of `size` numbers, with those at the given places replaced, or else set to zero.
CREATE OR REPLACE FUNCTION streamer_data.with_numbers(
    stored bytea, size integer, places integer[], replacements bigint[] DEFAULT NULL
) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    numbers bytea := stored || '';
    width integer := length(numbers) / size;
BEGIN
    RETURN coalesce((
        SELECT string_agg(substr(numbers, after * width + 1, (place - after) * width) || (
            SELECT string_agg(substr(int8send(coalesce(number, 0)), 9 - n, 1), '' ORDER BY n)
            FROM generate_series(1, width) n
        ), '' ORDER BY place) || substr(numbers, (max(place) + 1) * width + 1)
        FROM (
            SELECT place, number, coalesce(lag(place) OVER (ORDER BY place) + 1, 0) AS after
            FROM unnest(places, replacements) AS given (place, number)
        ) AS changes
    ), numbers);
END $$;

-- A dictionary with the lines of these codes left empty.
CREATE OR REPLACE FUNCTION streamer_data.without_lines(dictionary text, codes integer[])
RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    lines text[] := string_to_array(dictionary, E'\n');
    code integer;
BEGIN
    FOREACH code IN ARRAY coalesce(codes, '{}') LOOP
        lines[code] := '';
    END LOOP;
    RETURN array_to_string(lines, E'\n');
END $$;

-- Overwrites these users' rows in a segment with zeros, and returns them. Nothing else moves: the
-- worker closes the holes when it packs the segment again.
CREATE OR REPLACE FUNCTION streamer_data.erase(s streamer_data.ledger_segments, user_lines text[])
RETURNS SETOF streamer_data.ledger_columns LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    item_times bytea := s.item_times || '';
    gone record;
    remaining record;
BEGIN
    SELECT ROW(array_agg(user_id), array_agg(item_id), array_agg(events), array_agg(positives),
               array_agg(time_us), array_agg(context), array_agg(timed AND kind <> 4), NULL, NULL
           )::streamer_data.ledger_columns AS rows,
           array_agg(place) AS places, array_agg(DISTINCT user_code) AS user_codes,
           array_agg(DISTINCT item_code) FILTER (
               WHERE time_us = s.first_time_us + s.time_step_us * streamer_data.number_at(
                   item_times, length(item_times) / s.item_count, item_code - 1
               )
           ) AS lost_their_latest
    INTO gone FROM streamer_data.segment_rows(s, user_lines);
    IF gone.places IS NULL THEN
        RETURN;
    END IF;
    s.item_codes := streamer_data.with_numbers(s.item_codes, s.size, gone.places);
    s.trait_codes := streamer_data.with_numbers(s.trait_codes, s.size, gone.places);
    s.times := streamer_data.with_numbers(s.times, s.size, gone.places);
    IF gone.lost_their_latest IS NOT NULL THEN
        SELECT array_agg(code - 1) AS places, array_agg(latest) AS times,
               array_agg(code) FILTER (WHERE latest IS NULL) AS unused
        INTO remaining
        FROM unnest(gone.lost_their_latest) code LEFT JOIN (
            SELECT code, max(streamer_data.number_at(s.times, length(s.times) / s.size, n)) AS latest
            FROM (
                SELECT n, streamer_data.number_at(
                    s.item_codes, length(s.item_codes) / s.size, n
                )::integer AS code
                FROM (SELECT generate_series(0, s.size - 1) AS n) AS places
            ) AS rows
            WHERE code = ANY (gone.lost_their_latest) GROUP BY code
        ) AS kept USING (code);
        s.item_times :=
            streamer_data.with_numbers(item_times, s.item_count, remaining.places, remaining.times);
        s.item_ids := streamer_data.without_lines(s.item_ids, remaining.unused);
    END IF;
    UPDATE streamer_data.ledger_segments
    SET erased = true, user_ids = streamer_data.without_lines(user_ids, gone.user_codes),
        item_ids = s.item_ids, item_times = s.item_times, item_codes = s.item_codes,
        trait_codes = s.trait_codes, times = s.times
    WHERE (shard, source_id, position) = (s.shard, s.source_id, s.position);
    RETURN NEXT gone.rows;
END $$;

CREATE OR REPLACE FUNCTION streamer.forget_users(user_ids text[])
RETURNS bigint LANGUAGE plpgsql VOLATILE STRICT
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET jit = off SET work_mem = '128MB' AS $$
DECLARE
    users text[] := ARRAY(SELECT DISTINCT id FROM unnest($1) id WHERE id IS NOT NULL);
    segment record;
    erased streamer_data.ledger_columns[] := '{}';
    searched bigint[] := '{}';
    gone streamer_data.ledger_columns;
    moment timestamptz;
BEGIN
    -- An older snapshot would miss what writers committed while this waited for them.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION 'Forgetting a user needs a READ COMMITTED transaction';
    END IF;
    -- Writers wait for this transaction, so it must not be left open.
    SET LOCAL idle_in_transaction_session_timeout = '20s';
    PERFORM streamer_data.lock_ledger();

    -- The first pass does nearly all the work, while writers go on. They wait only for the second,
    -- which searches the segments that they have added meanwhile.
    FOR pass IN 1 .. 2 LOOP
        IF pass = 2 THEN
            PERFORM streamer_data.lock_users(true);
        END IF;
        FOR segment IN
            SELECT s, lines FROM (
                SELECT streamer_data.shard(line) AS shard, array_agg(line) AS lines
                FROM unnest(users) id, streamer_data.escaped(id) line GROUP BY 1
            ) AS wanted JOIN streamer_data.ledger_segments s USING (shard)
            WHERE s.position <> ALL (searched)
        LOOP
            searched := searched || (segment.s).position;
            FOR gone IN SELECT * FROM streamer_data.erase(segment.s, segment.lines) LOOP
                erased := array_append(erased, gone);
            END LOOP;
        END LOOP;
    END LOOP;

    WITH plain AS (
        DELETE FROM streamer_data.plain_rows WHERE user_id = ANY (users)
        RETURNING user_id, item_id, events, positives, time_us, context, timed AND kind <> 4 AS timed
    )
    SELECT array_agg(user_id), array_agg(item_id), array_agg(events), array_agg(positives),
           array_agg(time_us), array_agg(context), array_agg(timed)
    INTO gone FROM (
        TABLE plain UNION ALL
        SELECT unnest(user_id), unnest(item_id), unnest(events), unnest(positives),
               unnest(time_us), unnest(context), unnest(timed)
        FROM unnest(erased)
    ) AS both_parts;
    PERFORM streamer_data.apply_rows(gone, -1);
    DELETE FROM streamer_data.likes WHERE user_id = ANY (users);
    PERFORM streamer_data.forget_in_clock(users);
    DELETE FROM streamer_data.rejects WHERE user_id = ANY (users);
    PERFORM streamer_data.forget_in_models(users);

    -- A producer's clock may run ahead. Ingest allows its Kafka timestamps a day, and events' own
    -- times a day more.
    moment := clock_timestamp();
    INSERT INTO streamer_data.forgotten_users AS f (marker, forgotten_at, barred_until)
    SELECT streamer_data.user_marker(salt, id), moment, max(time)
    FROM streamer_data.marker_salt, (
        SELECT unnest(users) AS id, moment AS time
        UNION ALL SELECT unnest(gone.user_id), streamer_data.instant(unnest(gone.time_us))
    ) AS times
    WHERE time <= moment + interval '48 hours' GROUP BY salt, id
    ON CONFLICT (marker) DO UPDATE
    SET forgotten_at = excluded.forgotten_at,
        barred_until = greatest(f.barred_until, excluded.barred_until);
    RETURN (SELECT coalesce(sum(n), 0) FROM unnest(gone.events) n);
END $$;

COMMENT ON FUNCTION streamer.forget_users IS 'forget_user for many users at once.';

CREATE OR REPLACE FUNCTION streamer.forget_user(user_id text)
RETURNS bigint LANGUAGE sql VOLATILE STRICT
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN streamer.forget_users(ARRAY[user_id]);

COMMENT ON FUNCTION streamer.forget_user IS
    'Removes a user from counts, history, rejects and fitted models, and their share from item'
    ' counts. Their earlier events never count again. Returns how many events the counts lost.';
