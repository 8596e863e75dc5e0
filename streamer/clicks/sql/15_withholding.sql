-- No single user may move an item for the others. So once a user has had one item too often, the
-- models leave out all that this user adds to it. The counts themselves keep every event.
--
-- A commit judges by the user's recent items. The worker judges again by the whole history, in
-- models/withholding.py, and its verdict replaces this one.

-- One user may add `free` to an item's count, plus the square root and 6% of what others have added.
-- `users` is how many the stream has, up to 50: among fewer, each may add more.
CREATE OR REPLACE FUNCTION streamer_data.too_many(
    own double precision, total double precision, free integer, users integer
) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN own > free + sqrt(greatest(total - own, 0)) + greatest(total - own, 0) * 3 / (users - 3);

-- Takes rows out of what the models see, or with sign -1 gives them back.
CREATE OR REPLACE FUNCTION streamer_data.withhold(
    r streamer_data.ledger_columns, sign integer, clock_us bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    odds jsonb := streamer_data.context_odds(r.context);
    s record;
BEGIN
    FOR s IN SELECT * FROM streamer_data.item_sums(r, -sign, clock_us, odds) LOOP
        UPDATE streamer_data.item_counts
        SET withheld_events = withheld_events - s.events,
            withheld_positives = withheld_positives - s.positives,
            decayed_skips = streamer_data.decayed_sum(
                decayed_skips, streamer_data.decay(clock_us - decayed_us), s.decayed_skips
            ),
            decayed_positives = streamer_data.decayed_sum(
                decayed_positives, streamer_data.decay(clock_us - decayed_us), s.decayed_positives
            ),
            decayed_us = greatest(decayed_us, clock_us)
        WHERE item_id = s.item_id COLLATE "C";
    END LOOP;
    PERFORM streamer_data.reheat(r.item_id);
    UPDATE streamer_data.totals
    SET withheld_events = withheld_events + sign * (SELECT sum(n) FROM unnest(r.events) n),
        withheld_positives = withheld_positives + sign * (SELECT sum(n) FROM unnest(r.positives) n);
END $$;

-- The rows are in the users' recent items and the items' counts already. The limit holds for events
-- and for positives, for all time and at a half-life of an hour.
CREATE OR REPLACE FUNCTION streamer_data.apply_to_withheld_rows(
    r streamer_data.ledger_columns, sign integer, clock streamer_data.clock
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    users integer := cardinality(clock.users);
    suspects text[];
    withheld streamer_data.ledger_columns;
BEGIN
    IF sign < 0 THEN
        WITH gone AS (
            DELETE FROM streamer_data.withheld_rows w
            USING (SELECT DISTINCT unnest(r.user_id), unnest(r.item_id)) AS pairs (user_id, item_id)
            WHERE w.item_id = pairs.item_id COLLATE "C" AND w.user_id = pairs.user_id COLLATE "C"
            RETURNING w.*
        )
        SELECT NULL, array_agg(item_id), array_agg(events), array_agg(positives), array_agg(time_us),
               array_agg(context), array_agg(timed)
        INTO withheld FROM gone;
    ELSIF users > 3 THEN
        -- Most rows are a lone skip, which does little. Those are checked in every eighth commit.
        suspects := ARRAY(
            SELECT id FROM (
                SELECT unnest(r.user_id) COLLATE "C", unnest(r.events), unnest(r.positives)
            ) AS given (id, events, positives)
            GROUP BY id
            HAVING sum(positives) > 0 OR sum(events) > 2
                OR (SELECT changes % 8 = 0 FROM streamer_data.totals)
                OR (SELECT true FROM streamer_data.withheld_rows LIMIT 1)
                    AND (SELECT true FROM streamer_data.withheld_rows WHERE user_id = given.id LIMIT 1)
        );
    END IF;
    IF suspects <> '{}' THEN
        WITH pairs AS (
            SELECT sums.*, greatest(events, repeats[1]) AS all_events,
                   greatest(positives, repeats[2]) AS all_positives,
                   greatest(fresh_events, repeats[3]) AS all_fresh_events,
                   greatest(fresh_positives, repeats[4]) AS all_fresh_positives
            FROM (
                SELECT user_id, item_id, sum(events) AS events, sum(positives) AS positives,
                       sum(events * fresh) AS fresh_events, sum(positives * fresh) AS fresh_positives,
                       array_agg(time_us) AS times_us, array_agg(timed) AS timed,
                       array_agg(context) AS contexts, array_agg(events) AS each_events,
                       array_agg(positives) AS each_positives
                FROM (
                    SELECT unnest(r.user_id) COLLATE "C", unnest(r.item_id) COLLATE "C",
                           unnest(r.events), unnest(r.positives), unnest(r.context),
                           unnest(r.time_us), unnest(r.timed)
                ) AS given (user_id, item_id, events, positives, context, time_us, timed), LATERAL (
                    SELECT streamer_data.left_after(clock.time_us - time_us, 3600) * timed::integer
                ) AS decay (fresh)
                WHERE (user_id IN (SELECT unnest(suspects))) IS TRUE
                GROUP BY 1, 2
            ) AS sums, LATERAL (
                SELECT streamer_data.repeats(recent, item_id, clock.time_us)
                FROM streamer_data.user_counts WHERE user_id = sums.user_id LIMIT 1
            ) AS recent (repeats)
            WHERE greatest(events, repeats[1]) > 10 OR greatest(positives, repeats[2]) > 2
            OFFSET 0
        ), added AS (
            INSERT INTO streamer_data.withheld_rows
                (user_id, item_id, time_us, timed, context, events, positives)
            SELECT p.user_id, p.item_id, parts.* FROM pairs p
            LEFT JOIN LATERAL (
                SELECT true FROM streamer_data.withheld_rows
                WHERE item_id = p.item_id AND user_id = p.user_id LIMIT 1
            ) AS earlier (known) ON true, LATERAL (
                SELECT * FROM unnest(times_us, timed, contexts, each_events, each_positives)
                -- The pair's earlier rows go too: some as if just now, and the rest as long ago.
                UNION ALL
                SELECT times_us[1], is_fresh, contexts[1],
                       CASE WHEN is_fresh THEN lately.events ELSE all_events - p.events - lately.events END,
                       CASE WHEN is_fresh THEN lately.positives
                            ELSE all_positives - p.positives - lately.positives END
                FROM unnest('{t,f}'::boolean[]) AS is_fresh, (
                    SELECT round(all_fresh_events - fresh_events), round(all_fresh_positives - fresh_positives)
                ) AS lately (events, positives)
                WHERE known IS NULL
            ) AS parts (time_us, timed, context, events, positives)
            WHERE (parts.events <> 0 OR parts.positives <> 0) AND (known OR (
                SELECT streamer_data.too_many(all_events, c.events, 10, users)
                    OR streamer_data.too_many(all_positives, c.positives, 2, users)
                    OR streamer_data.too_many(
                        all_fresh_events, decayed_skips[2] + decayed_positives[2], 10, users
                    )
                    OR streamer_data.too_many(all_fresh_positives, decayed_positives[2], 2, users)
                FROM streamer_data.model_item_counts c WHERE c.item_id = p.item_id
            ))
            RETURNING *
        )
        SELECT NULL, array_agg(item_id), array_agg(events), array_agg(positives), array_agg(time_us),
               array_agg(context), array_agg(timed)
        INTO withheld FROM added;
    END IF;
    IF withheld.item_id IS NOT NULL THEN
        PERFORM streamer_data.withhold(withheld, sign, clock.time_us);
    END IF;
END $$;

-- The counts as the models see them.
CREATE OR REPLACE VIEW streamer_data.model_item_counts AS
SELECT item_id, events - withheld_events AS events,
       int8larger(positives - withheld_positives, 0) AS positives,
       decayed_us, decayed_skips, decayed_positives
FROM streamer_data.item_counts;

CREATE OR REPLACE VIEW streamer_data.model_totals AS
SELECT events - withheld_events AS events, positives - withheld_positives AS positives, clock_us
FROM streamer_data.totals;

CREATE OR REPLACE VIEW streamer.heavy_users AS
SELECT user_id, c.events, c.positives, w.withheld_events, w.withheld_positives
FROM (
    SELECT user_id, sum(events)::bigint, sum(positives)::bigint
    FROM streamer_data.withheld_rows GROUP BY user_id
) AS w (user_id, withheld_events, withheld_positives)
JOIN streamer_data.user_counts c USING (user_id);

COMMENT ON VIEW streamer.heavy_users IS
    'Users whose weight in the click models is capped, because they repeat one item or have far '
    'more events than the others. The counts and SPM keep all of their events.';
COMMENT ON COLUMN streamer.heavy_users.user_id IS 'The user.';
COMMENT ON COLUMN streamer.heavy_users.events IS 'All of their impressions and labelled events.';
COMMENT ON COLUMN streamer.heavy_users.positives IS 'All of their positives.';
COMMENT ON COLUMN streamer.heavy_users.withheld_events IS 'The events that the models leave out.';
COMMENT ON COLUMN streamer.heavy_users.withheld_positives IS 'The positives that they leave out.';
