-- The steps of a writer's transaction. They are functions so that PostgreSQL keeps their plans:
-- on a live stream, planning would take longer than the work.

-- `moves` is a list of objects. The guard: an offset moves only from the value that the writer
-- believes it has. If one does not, `moved` is false and the writer must roll back.
CREATE OR REPLACE FUNCTION streamer_data.begin_batch(
    moves json, OUT moved boolean, OUT forgotten_until_us bigint
) LANGUAGE plpgsql AS $$
DECLARE
    m record;
BEGIN
    FOR m IN
        SELECT * FROM json_to_recordset(moves) AS given(
            source_id integer, partition integer, start bigint, next_offset bigint,
            reached_ms bigint, counted bigint, rejected bigint, filtered bigint
        ) ORDER BY source_id, partition
    LOOP
        UPDATE streamer_data.offsets o
        SET next_offset = coalesce(m.next_offset, o.next_offset),
            reached_ms = coalesce(m.reached_ms, o.reached_ms),
            updated_at = CASE WHEN m.start IS NULL THEN o.updated_at ELSE now() END,
            counted = o.counted + m.counted,
            rejected = o.rejected + m.rejected,
            filtered = o.filtered + m.filtered
        WHERE (o.source_id, o.partition) = (m.source_id, m.partition)
          AND o.next_offset = coalesce(m.start, o.next_offset);
        IF NOT found THEN
            moved := false;
            RETURN;
        END IF;
    END LOOP;
    moved := true;
    -- Two statements, so that the second sees a marker committed while the first waited.
    PERFORM streamer_data.lock_users(false);
    SELECT extract(epoch FROM max(barred_until)) * 1000000 INTO forgotten_until_us
    FROM streamer_data.forgotten_users;
END $$;

-- The arrays of the next two are sorted by id, which keeps writers from deadlock.
CREATE OR REPLACE FUNCTION streamer_data.add_users(ids text[], events bigint[], positives bigint[])
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO streamer_data.user_counts AS c (user_id, events, positives)
    SELECT unnest($1), unnest($2), unnest($3)
    ON CONFLICT (user_id) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.add_items(
    ids text[], events bigint[], positives bigint[], last_times_us bigint[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO streamer_data.item_counts AS c (item_id, events, positives, last_event_at)
    SELECT g.id, g.events, g.positives, streamer_data.instant(g.time_us)
    FROM unnest($1, $2, $3, $4) AS g(id, events, positives, time_us)
    ON CONFLICT (item_id) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives,
        last_event_at = greatest(c.last_event_at, excluded.last_event_at);
END $$;

CREATE OR REPLACE FUNCTION streamer_data.add_totals(events bigint, positives bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE streamer_data.totals t
    SET events = t.events + $1, positives = t.positives + $2, changes = t.changes + 1;
END $$;

-- A small batch in one call: `batch` is a list of history's rows, as objects. For a large one, the
-- writer appends by COPY and adds up by itself.
CREATE OR REPLACE FUNCTION streamer_data.add_events(batch json)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    sums record;
BEGIN
    WITH given AS (
        INSERT INTO streamer_data.history
        SELECT * FROM json_populate_recordset(NULL::streamer_data.history, batch)
        RETURNING *, (kind <> 3)::integer AS event, (kind IN (1, 3))::integer AS positive
    ), liked AS (
        INSERT INTO streamer_data.likes (source_id, user_id, item_ids)
        SELECT source_id, user_id, array_agg(item_id) FROM given WHERE positive = 1 GROUP BY 1, 2
    ), users AS (
        SELECT array_agg(id) AS user_ids, array_agg(events) AS user_events,
               array_agg(positives) AS user_positives
        FROM (
            SELECT user_id AS id, sum(event) AS events, sum(positive) AS positives
            FROM given GROUP BY 1 ORDER BY 1
        ) s
    ), items AS (
        SELECT array_agg(id) AS item_ids, array_agg(events) AS item_events,
               array_agg(positives) AS item_positives, array_agg(time_us) AS item_times_us,
               sum(events)::bigint AS events, sum(positives)::bigint AS positives
        FROM (
            SELECT item_id AS id, sum(event) AS events, sum(positive) AS positives,
                   max(time_us) AS time_us
            FROM given GROUP BY 1 ORDER BY 1
        ) s
    )
    SELECT * INTO sums FROM users, items;
    PERFORM streamer_data.add_users(sums.user_ids, sums.user_events, sums.user_positives);
    PERFORM streamer_data.add_items(
        sums.item_ids, sums.item_events, sums.item_positives, sums.item_times_us
    );
    PERFORM streamer_data.add_totals(sums.events, sums.positives);
END $$;
