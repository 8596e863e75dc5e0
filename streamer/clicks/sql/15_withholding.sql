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
    s record;
BEGIN
    FOR s IN
        SELECT * FROM streamer_data.item_sums(r, -sign, clock_us, streamer_data.context_odds(r.context))
    LOOP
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
    pair record;
    known boolean;
    withheld streamer_data.ledger_columns;
BEGIN
    IF sign < 0 THEN
        WITH gone AS (
            DELETE FROM streamer_data.withheld_rows WHERE user_id = ANY (r.user_id) RETURNING *
        )
        SELECT NULL, array_agg(item_id), array_agg(events), array_agg(positives), array_agg(time_us),
               array_agg(context), array_agg(timed)
        INTO withheld FROM gone;
    ELSIF users > 3 THEN
        FOR pair IN
            SELECT sums.*, greatest(events, repeats[1]) AS all_events,
                   greatest(positives, repeats[2]) AS all_positives,
                   greatest(fresh_events, repeats[3]) AS all_fresh_events,
                   greatest(fresh_positives, repeats[4]) AS all_fresh_positives
            FROM (
                SELECT user_id, item_id, array_agg(place) AS places, max(context) AS context,
                       sum(events) AS events, sum(positives) AS positives,
                       sum(events * fresh) AS fresh_events, sum(positives * fresh) AS fresh_positives
                FROM (
                    SELECT unnest(r.user_id) COLLATE "C", unnest(r.item_id) COLLATE "C",
                           unnest(r.events), unnest(r.positives), unnest(r.context),
                           generate_subscripts(r.events, 1),
                           streamer_data.left_after(clock.time_us - unnest(r.time_us), 3600)
                               * unnest(r.timed)::integer
                ) AS given (user_id, item_id, events, positives, context, place, fresh)
                GROUP BY 1, 2
            ) AS sums, LATERAL (
                SELECT streamer_data.repeats(recent, item_id, clock.time_us)
                FROM streamer_data.user_counts WHERE user_id = sums.user_id LIMIT 1
            ) AS recent (repeats)
            WHERE greatest(events, repeats[1]) > 10 OR greatest(positives, repeats[2]) > 2
        LOOP
            known := EXISTS (
                SELECT FROM streamer_data.withheld_rows
                WHERE item_id = pair.item_id AND user_id = pair.user_id
            );
            CONTINUE WHEN NOT known AND NOT (
                SELECT streamer_data.too_many(pair.all_events, events, 10, users)
                    OR streamer_data.too_many(pair.all_positives, positives, 2, users)
                    OR streamer_data.too_many(
                        pair.all_fresh_events, decayed_skips[2] + decayed_positives[2], 10, users
                    )
                    OR streamer_data.too_many(pair.all_fresh_positives, decayed_positives[2], 2, users)
                FROM streamer_data.model_item_counts WHERE item_id = pair.item_id
            );
            WITH earlier AS (
                SELECT pair.all_events - pair.events AS events,
                       pair.all_positives - pair.positives AS positives,
                       round(pair.all_fresh_events - pair.fresh_events) AS fresh_events,
                       round(pair.all_fresh_positives - pair.fresh_positives) AS fresh_positives
                WHERE NOT known
            ), added AS (
                INSERT INTO streamer_data.withheld_rows
                    (user_id, item_id, time_us, timed, context, events, positives)
                SELECT pair.user_id, pair.item_id, * FROM (
                    SELECT r.time_us[n], r.timed[n], r.context[n], r.events[n], r.positives[n]
                    FROM unnest(pair.places) n
                    -- The pair's earlier rows go too: some as if just now, and the rest as long ago.
                    UNION ALL
                    SELECT r.time_us[pair.places[1]], true, pair.context, fresh_events, fresh_positives
                    FROM earlier
                    UNION ALL
                    SELECT r.time_us[pair.places[1]], false, pair.context, events - fresh_events,
                           positives - fresh_positives
                    FROM earlier
                ) AS parts (time_us, timed, context, events, positives)
                WHERE events <> 0 OR positives <> 0 RETURNING *
            )
            SELECT NULL, withheld.item_id || array_agg(item_id), withheld.events || array_agg(events),
                   withheld.positives || array_agg(positives), withheld.time_us || array_agg(time_us),
                   withheld.context || array_agg(context), withheld.timed || array_agg(timed)
            INTO withheld FROM added;
        END LOOP;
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
