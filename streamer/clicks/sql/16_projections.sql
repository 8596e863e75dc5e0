-- A projection is a table that is derived from ledger rows. Each is one line here, and one function
-- that applies rows to it: with sign 1 as they come, and with -1 once they have left the ledger.
-- Rows leave only with all others of their user and source.
--
-- The function gets the rows that have what it `needs`, added up by its `key`, and if it is `timed`,
-- with their latest time. Writers take the projections in this order and their keys in sorted
-- order, so that they cannot deadlock. `likes` holds no sums, and is in lists/sql/16_likes.sql.
CREATE OR REPLACE VIEW streamer_data.projections (name, key, needs, timed) AS VALUES
    ('user_counts', '{user_id}'::text[], NULL, false),
    ('item_counts', '{item_id}', NULL, true),
    ('context_counts', '{context}', 'context', false),
    ('totals', '{}', NULL, false);

CREATE OR REPLACE FUNCTION streamer_data.apply_to_user_counts(
    r streamer_data.ledger_columns, sign integer
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    INSERT INTO streamer_data.user_counts AS c (user_id, events, positives)
    SELECT id, sign * events, sign * positives
    FROM (SELECT unnest(r.user_id), unnest(r.events), unnest(r.positives)) AS g (id, events, positives)
    WHERE events + positives > 0
    ON CONFLICT (user_id) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives;
    IF sign < 0 THEN
        DELETE FROM streamer_data.user_counts
        WHERE user_id = ANY (r.user_id) AND events = 0 AND positives = 0;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_to_item_counts(
    r streamer_data.ledger_columns, sign integer
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    lost_their_latest text[];
BEGIN
    INSERT INTO streamer_data.item_counts AS c (item_id, events, positives, last_event_at)
    SELECT id, sign * events, sign * positives, streamer_data.instant(time_us)
    FROM unnest(r.item_id, r.events, r.positives, r.time_us) AS given (id, events, positives, time_us)
    ON CONFLICT (item_id) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives,
        last_event_at = CASE WHEN sign > 0 THEN greatest(c.last_event_at, excluded.last_event_at)
                             WHEN c.last_event_at > excluded.last_event_at THEN c.last_event_at
                             ELSE '-infinity' END;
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
    r streamer_data.ledger_columns, sign integer
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO streamer_data.context_counts AS c (field, value, events, positives)
    SELECT f.key COLLATE "C", f.value COLLATE "C", sign * sum(g.events), sign * sum(g.positives)
    FROM unnest(r.context, r.events, r.positives) AS g (context, events, positives),
         json_each_text(g.context::json) f
    WHERE g.events + g.positives > 0 GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (field, value) DO UPDATE
    SET events = c.events + excluded.events, positives = c.positives + excluded.positives;
    IF sign < 0 THEN
        DELETE FROM streamer_data.context_counts WHERE events = 0 AND positives = 0;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_to_totals(r streamer_data.ledger_columns, sign integer)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE streamer_data.totals
    SET events = events + sign * r.events[1], positives = positives + sign * r.positives[1],
        changes = changes + 1;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.apply_sums(
    projection text, sums streamer_data.ledger_columns, sign integer
) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    EXECUTE format('SELECT streamer_data.%I($1, $2)', 'apply_to_' || projection) USING sums, sign;
END $$;

-- Adds rows up for each projection, and applies them. For many rows, Polars does the adding.
CREATE OR REPLACE FUNCTION streamer_data.apply_rows(r streamer_data.ledger_columns, sign integer)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    p record;
    sums streamer_data.ledger_columns;
BEGIN
    FOR p IN
        SELECT *, 'user_id' = ANY (key) AS by_user, 'source_id' = ANY (key) AS by_source,
               'item_id' = ANY (key) AS by_item, 'context' = ANY (key) AS by_context
        FROM streamer_data.projections
        WHERE needs IS DISTINCT FROM 'context' OR array_remove(r.context, NULL) <> '{}'
    LOOP
        SELECT array_agg(source_id), array_agg(user_id), array_agg(item_id), array_agg(events),
               array_agg(positives), array_agg(time_us), array_agg(context)
        INTO sums FROM (
            SELECT CASE WHEN p.by_user THEN user_id END COLLATE "C" AS user_id,
                   CASE WHEN p.by_source THEN source_id END AS source_id,
                   CASE WHEN p.by_item THEN item_id END COLLATE "C" AS item_id,
                   CASE WHEN p.by_context THEN context END AS context,
                   sum(events)::bigint AS events, sum(positives)::bigint AS positives,
                   max(time_us) AS time_us
            FROM (
                SELECT unnest(r.source_id) AS source_id, unnest(r.user_id) AS user_id,
                       unnest(r.item_id) AS item_id, unnest(r.events) AS events,
                       unnest(r.positives) AS positives, unnest(r.time_us) AS time_us,
                       unnest(r.context) AS context
            ) AS given
            GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3
        ) AS grouped;
        IF sums.events IS NOT NULL THEN
            PERFORM streamer_data.apply_sums(p.name, sums, sign);
        END IF;
    END LOOP;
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
        (r.source_id, r.user_id, r.item_id, r.events, r.positives, r.time_us, r.context), 1
    );
END $$;
