-- A projection is a table that is derived from ledger rows. Each is one line here, and one function
-- that applies rows to it: with sign 1 as they come, and with -1 once they have left the ledger.
-- Rows leave only with all others of their user and source.
--
-- Of a small batch, the function gets the rows as they are. Of a large one, it gets those that have
-- what it `needs`, which Polars has added up by its `key`, with their latest time. Writers take the
-- projections in this order and their keys in sorted order, so that they cannot deadlock.
CREATE OR REPLACE VIEW streamer_data.projections (name, key, needs) AS VALUES
    ('user_counts', '{user_id}'::text[], 'recent'),
    ('item_counts', '{item_id,context,timed,age}', NULL),
    ('item_buckets', '{item_id,bucket}', NULL),
    ('context_counts', '{context}', 'context'),
    ('withheld_rows', '{user_id,item_id,context,timed,age}', 'repeats'),
    ('totals', '{}', NULL);

CREATE OR REPLACE FUNCTION streamer_data.user_rows(r streamer_data.ledger_columns, sign integer)
RETURNS TABLE (user_id text, events bigint, positives bigint, recent bytea)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT id, sign * events, sign * positives,
           streamer_data.last_entries(substr(r.recent, skipped + 1, last_byte - skipped))
    FROM (
        SELECT unnest(r.user_id), unnest(r.events), unnest(r.positives), unnest(r.recent_ends),
               unnest(0 || r.recent_ends)
    ) AS given (id, events, positives, last_byte, skipped)
    WHERE events + positives > 0
$$;

-- Recent items cannot be negated. Where a user keeps rows, ledger/recounting.py makes them again.
-- MERGE would be a sixth quicker than the upsert, but it fails when two writers meet a new user.
CREATE OR REPLACE FUNCTION streamer_data.apply_to_user_counts(
    r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    IF r.recent IS NULL THEN
        r := streamer_data.user_sums(r);
    ELSIF NOT EXISTS (
        SELECT FROM streamer_data.user_counts
        WHERE user_id >= r.user_id[1] COLLATE "C"
          AND user_id <= r.user_id[cardinality(r.user_id)] COLLATE "C"
    ) THEN
        -- All are new, as in a first backfill. A plain insert takes half the time of an upsert.
        BEGIN
            INSERT INTO streamer_data.user_counts (user_id, events, positives, recent)
            SELECT * FROM streamer_data.user_rows(r, sign);
            RETURN;
        EXCEPTION WHEN unique_violation THEN
            -- Another writer had one of them too.
        END;
    END IF;
    INSERT INTO streamer_data.user_counts AS c (user_id, events, positives, recent)
    SELECT * FROM streamer_data.user_rows(r, sign)
    ON CONFLICT (user_id) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives,
        recent = CASE WHEN sign > 0 THEN streamer_data.with_entries(c.recent, excluded.recent)
                      ELSE '' END;
    IF sign < 0 THEN
        DELETE FROM streamer_data.user_counts
        WHERE user_id = ANY (r.user_id) AND events = 0 AND positives = 0;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_to_item_counts(
    r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    odds jsonb := streamer_data.context_odds(r.context);
    steady double precision := streamer_data.steady_ratio(
        clock.time_us - (SELECT min(start_us) FROM streamer_data.item_buckets)
    );
    lost_their_latest text[];
BEGIN
    INSERT INTO streamer_data.item_counts AS c
        (item_id, events, positives, last_event_at, decayed_us, decayed_skips, decayed_positives, heat)
    SELECT item_id, events, positives, streamer_data.instant(time_us), clock.time_us, decayed_skips,
           decayed_positives,
           CASE WHEN decayed_skips[2] + decayed_positives[2] > 0.1 THEN streamer_data.heat(
               greatest(streamer_data.hourly_surprise(decayed_positives, steady), 0.7), clock.time_us
           ) END
    FROM streamer_data.item_sums(r, sign, clock.time_us, odds) ORDER BY item_id COLLATE "C"
    ON CONFLICT (item_id) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives,
        last_event_at = CASE WHEN sign > 0 THEN greatest(c.last_event_at, excluded.last_event_at)
                             WHEN c.last_event_at > excluded.last_event_at THEN c.last_event_at
                             ELSE '-infinity' END,
        decayed_us = greatest(c.decayed_us, clock.time_us),
        (decayed_skips, decayed_positives, heat) = (
            SELECT skips, sums, CASE
                WHEN excluded.positives = 0 THEN c.heat
                ELSE streamer_data.heat(streamer_data.hourly_surprise(sums, steady), clock.time_us)
            END
            FROM (
                SELECT streamer_data.decayed_sum(c.decayed_skips, decay, excluded.decayed_skips),
                       streamer_data.decayed_sum(c.decayed_positives, decay, excluded.decayed_positives)
                FROM (SELECT streamer_data.decay(clock.time_us - c.decayed_us) OFFSET 0) AS d (decay)
                OFFSET 0
            ) AS decayed (skips, sums)
        );
    IF sign > 0 THEN
        RETURN;
    END IF;
    -- A latest time cannot be subtracted, so it is looked up again where it has gone.
    SELECT array_agg(item_id) INTO lost_their_latest FROM streamer_data.item_counts
    WHERE item_id = ANY (r.item_id) AND last_event_at = '-infinity';
    IF lost_their_latest IS NOT NULL THEN
        UPDATE streamer_data.item_counts c SET last_event_at = streamer_data.instant(rest.time_us)
        FROM streamer_data.last_times(lost_their_latest) AS rest
        WHERE c.item_id = rest.item_id AND rest.time_us IS NOT NULL;
        DELETE FROM streamer_data.item_counts
        WHERE item_id = ANY (lost_their_latest) AND last_event_at = '-infinity';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_to_context_counts(
    r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF array_remove(r.context, NULL) = '{}' THEN
        RETURN;
    END IF;
    INSERT INTO streamer_data.context_counts AS c (field, value, events, positives)
    SELECT f.key COLLATE "C", f.value COLLATE "C", sign * sum(g.events), sign * sum(g.positives)
    FROM unnest(r.context, r.events, r.positives) AS g (context, events, positives),
         json_each_text(g.context::json) f
    WHERE g.events + g.positives <> 0 GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (field, value) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives;
    IF sign < 0 THEN
        DELETE FROM streamer_data.context_counts WHERE events = 0 AND positives = 0;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_to_totals(
    r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE streamer_data.totals
    SET events = events + sign * (SELECT sum(n) FROM unnest(r.events) n),
        positives = positives + sign * (SELECT sum(n) FROM unnest(r.positives) n),
        changes = changes + 1, clock_us = greatest(clock_us, clock.time_us),
        clock_users = clock.users, clock_times_us = clock.times_us;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_to(
    projection text, r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET jit = off SET work_mem = '64MB' AS $$
BEGIN
    EXECUTE format('SELECT streamer_data.%I($1, $2, $3)', 'apply_to_' || projection)
    USING r, sign, clock;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_rows(r streamer_data.ledger_columns, sign integer)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    clock streamer_data.clock;
BEGIN
    IF r.user_id IS NOT NULL THEN
        clock := streamer_data.next_clock(CASE WHEN sign > 0 THEN r.user_id END, r.time_us, r.timed);
        -- One statement calls all in turn, so that it is planned only once.
        EXECUTE (
            SELECT 'SELECT ' || string_agg(format('streamer_data.%I($1, $2, $3)', 'apply_to_' || name), ', ')
            FROM streamer_data.projections
        ) USING r, sign, clock;
    END IF;
END $$;

-- A small batch in one call, whose plans the server keeps: `batch` has a list for each column.
CREATE OR REPLACE FUNCTION streamer_data.append_rows(batch json)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r record;
BEGIN
    SELECT * INTO r FROM json_to_record(batch) AS given(
        source_id integer[], user_id text[], item_id text[], time_us bigint[], kind smallint[],
        timed boolean[], events bigint[], positives bigint[], weight real[], context text[]
    );
    INSERT INTO streamer_data.ledger_rows
        (source_id, user_id, item_id, time_us, kind, timed, events, positives, weight, context)
    SELECT unnest(r.source_id), unnest(r.user_id), unnest(r.item_id), unnest(r.time_us),
           unnest(r.kind), unnest(r.timed), unnest(r.events), unnest(r.positives), unnest(r.weight),
           unnest(r.context);
    PERFORM streamer_data.append_likes(
        r.source_id, r.user_id, r.item_id, r.time_us, r.weight, r.positives
    );
    PERFORM streamer_data.apply_rows(
        (r.user_id, r.item_id, r.events, r.positives, r.time_us, r.context, r.timed, NULL, NULL), 1
    );
END $$;
