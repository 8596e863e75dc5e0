-- Reading the ledger in SQL. ledger/segments.py gives the format of a segment.

-- The shard that holds a user's segments, from their line. ledger/segments.py computes the same.
CREATE OR REPLACE FUNCTION streamer_data.shard(line text)
RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (coalesce(sum(get_byte(bytes, (n - 1)::integer) * n * n * n * n), 0) % 61)::integer
    FROM convert_to(line, 'UTF8') AS bytes, generate_series(1::bigint, length(bytes)) AS n
$$;

-- An id as a line of a segment's dictionary, and back.
CREATE OR REPLACE FUNCTION streamer_data.escaped(id text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN replace(replace(id, E'\\', E'\\b'), E'\n', E'\\n');

CREATE OR REPLACE FUNCTION streamer_data.unescaped(line text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN replace(replace(line, E'\\n', E'\n'), E'\\b', E'\\');

-- The number at `place`, counted from 0, among little-endian numbers of `width` bytes.
CREATE OR REPLACE FUNCTION streamer_data.number_at(numbers bytea, width integer, place integer)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN get_byte(numbers, place * width) + CASE WHEN width = 1 THEN 0 ELSE 256 * (
    get_byte(numbers, place * width + 1) + CASE WHEN width = 2 THEN 0 ELSE 256 * (
    get_byte(numbers, place * width + 2) + CASE WHEN width = 3 THEN 0 ELSE 256 * (
    get_byte(numbers, place * width + 3) + CASE WHEN width = 4 THEN 0 ELSE 256 * (
    get_byte(numbers, place * width + 4) + CASE WHEN width = 5 THEN 0 ELSE 256 * (
    get_byte(numbers, place * width + 5) + CASE WHEN width = 6 THEN 0 ELSE 256 * (
    get_byte(numbers, place * width + 6) + CASE WHEN width = 7 THEN 0 ELSE 256 *
    get_byte(numbers, place * width + 7)::bigint END) END) END) END) END) END) END;

-- The rows of one segment, or of some users in it, given as lines. `place` counts from 0.
CREATE OR REPLACE FUNCTION streamer_data.segment_rows(
    s streamer_data.ledger_segments, user_lines text[] DEFAULT NULL
) RETURNS TABLE (
    place integer, user_id text, item_id text, time_us bigint, kind smallint, timed boolean,
    events bigint, positives bigint, weight real, context text, user_code integer, item_code integer
) LANGUAGE plpgsql STABLE PARALLEL SAFE SET jit = off SET enable_mergejoin = off AS $$
DECLARE
    user_codes integer[];
    lines text[];
    ends bytea;
    items bytea;
    traits bytea;
    times bytea;
BEGIN
    SELECT array_agg(u.code), array_agg(u.line) INTO user_codes, lines
    FROM string_to_table(s.user_ids, E'\n') WITH ORDINALITY u (line, code)
    WHERE u.line <> '' AND (user_lines IS NULL OR u.line = ANY (user_lines));
    IF user_codes IS NULL THEN
        RETURN;
    END IF;
    -- Appending nothing fetches a column once, where each use would fetch it again.
    SELECT s.user_ends || '', s.item_codes || '', s.trait_codes || '', s.times || ''
    INTO ends, items, traits, times;
    RETURN QUERY
    WITH t AS MATERIALIZED (
        SELECT code, (j ->> 0)::smallint AS kind, (j ->> 1)::boolean AS timed,
               (j ->> 2)::bigint AS events, (j ->> 3)::bigint AS positives,
               (j ->> 4)::real AS weight, j ->> 5 AS context
        FROM string_to_table(s.traits, E'\n') WITH ORDINALITY d (line, code), CAST(line AS jsonb) j
    )
    SELECT n, streamer_data.unescaped(u.line), streamer_data.unescaped(i.line),
           s.first_time_us
               + s.time_step_us * streamer_data.number_at(times, length(times) / s.size, n),
           t.kind, t.timed, t.events, t.positives, t.weight, t.context, u.code, i.code::integer
    FROM unnest(user_codes, lines) u (code, line)
    CROSS JOIN generate_series(
        CASE u.code WHEN 1 THEN 0
            ELSE streamer_data.number_at(ends, length(ends) / s.user_count, u.code - 2) END::integer,
        streamer_data.number_at(ends, length(ends) / s.user_count, u.code - 1)::integer - 1
    ) n
    JOIN string_to_table(s.item_ids, E'\n') WITH ORDINALITY i (line, code)
        ON i.code = streamer_data.number_at(items, length(items) / s.size, n)
    JOIN t ON t.code = streamer_data.number_at(traits, length(traits) / s.size, n);
END $$;

-- Format 1 stored only a row's kind, and its rows come first, in the order in which they lie.
-- Its low ratings can be told from other negatives only by their file's mapping.
CREATE OR REPLACE VIEW streamer_data.plain_rows AS
SELECT ctid AS tid, position AS stored_position,
       coalesce(position, ((ctid::text::point)[0] * 2048 + (ctid::text::point)[1] - 2 ^ 44)::bigint)
           AS position,
       source_id, user_id, item_id, time_us, kind, timed,
       coalesce(events, (kind <> 3)::integer) AS events,
       coalesce(positives, kind % 2) AS positives,
       coalesce(weight, CASE WHEN kind = 0 AND source_id IN (
           SELECT source_id FROM streamer_data.files
           WHERE mapping ->> 'rating' IS NOT NULL AND mapping ->> 'clicked' IS NULL
       ) THEN -1 ELSE kind % 2 END) AS weight, context
FROM streamer_data.ledger_rows;

-- Every row, for checks and for a look: Python reads segments far sooner. A user's rows from one
-- source arrived in the order of `position` and `place`.
CREATE OR REPLACE VIEW streamer_data.ledger AS
SELECT position, 0 AS place, source_id, user_id, item_id, time_us, kind, timed, events, positives,
       weight, context
FROM streamer_data.plain_rows
UNION ALL
SELECT s.position, r.place, s.source_id, r.user_id, r.item_id, r.time_us, r.kind, r.timed, r.events,
       r.positives, r.weight, r.context
FROM streamer_data.ledger_segments s, streamer_data.segment_rows(s) r;

-- The time of each of these items' latest row. Segments are read from the newest back, in growing
-- steps, until none of the rest can hold a later one.
CREATE OR REPLACE FUNCTION streamer_data.last_times(items text[])
RETURNS TABLE (item_id text, time_us bigint) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    done bigint := 0;
    unread_until_us bigint;
    open_items text[] := items;
    open_times bigint[];
    lines text[];
    settled_items text[];
    settled_times bigint[];
BEGIN
    SELECT array_agg(id), array_agg(p.time_us) INTO open_items, open_times
    FROM unnest(items) id LEFT JOIN (
        SELECT r.item_id, max(r.time_us) AS time_us FROM streamer_data.ledger_rows r
        WHERE r.item_id = ANY (items) GROUP BY 1
    ) p ON p.item_id = id;
    WHILE open_items IS NOT NULL LOOP
        lines := ARRAY(SELECT streamer_data.escaped(id) FROM unnest(open_items) id);
        unread_until_us := (
            SELECT last_time_us FROM streamer_data.ledger_segments
            ORDER BY last_time_us DESC OFFSET 2 * done + 16 LIMIT 1
        );
        SELECT array_agg(id) FILTER (WHERE NOT settled), array_agg(us) FILTER (WHERE NOT settled),
               array_agg(id) FILTER (WHERE settled), array_agg(us) FILTER (WHERE settled)
        INTO open_items, open_times, settled_items, settled_times
        FROM (
            SELECT id, max(us) AS us,
                   unread_until_us IS NULL OR coalesce(max(us) >= unread_until_us, false) AS settled
            FROM (
                SELECT unnest(open_items) AS id, unnest(open_times) AS us
                UNION ALL
                SELECT streamer_data.unescaped(i.line),
                       s.first_time_us + s.time_step_us * streamer_data.number_at(
                           s.item_times, length(s.item_times) / s.item_count, i.code::integer - 1
                       )
                FROM (
                    SELECT first_time_us, time_step_us, item_count, item_ids,
                           item_times || '' AS item_times
                    FROM (
                        SELECT * FROM streamer_data.ledger_segments
                        ORDER BY last_time_us DESC, shard, source_id, position
                        OFFSET done LIMIT done + 16
                    ) step
                    -- For a few items, a search of the text is quicker than splitting it.
                    WHERE cardinality(lines) > 20 OR EXISTS (
                        SELECT FROM (SELECT E'\n' || item_ids || E'\n' AS text OFFSET 0) whole,
                                    unnest(lines) line
                        WHERE strpos(text, E'\n' || line || E'\n') > 0
                    ) OFFSET 0
                ) s, string_to_table(s.item_ids, E'\n') WITH ORDINALITY i (line, code)
                WHERE i.line = ANY (lines)
            ) AS times
            GROUP BY id
        ) AS latest;
        RETURN QUERY SELECT unnest(settled_items), unnest(settled_times);
        done := 2 * done + 16;
    END LOOP;
END $$;
