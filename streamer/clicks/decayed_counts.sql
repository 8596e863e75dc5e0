-- name: correct_items
-- The items are locked in the order that every writer keeps.
SELECT streamer_data.lock_users(false);
SELECT FROM streamer_data.item_counts WHERE item_id = ANY (%(item_id)s::text[])
ORDER BY item_id FOR UPDATE;
UPDATE streamer_data.item_counts c
SET withheld_events = withheld_events + given.events,
    withheld_positives = withheld_positives + given.positives,
    decayed_us = greatest(decayed_us, %(clock_us)s),
    (decayed_skips, decayed_positives) = (
        -- Whichever is the older, the stored counts or the correction, decays to the other's time.
        SELECT streamer_data.decayed_sum(decayed[:7], since, skips),
               streamer_data.decayed_sum(decayed[8:], since, sums)
        FROM (
            SELECT streamer_data.decay(decayed_us - %(clock_us)s),
                   streamer_data.decayed_sum(decayed_skips, until, '{0,0,0,0,0,0,0}'),
                   streamer_data.decayed_sum(decayed_positives, until, '{0,0,0,0,0,0,0}')
            FROM (SELECT streamer_data.decay(%(clock_us)s - decayed_us) OFFSET 0) AS d (until)
            OFFSET 0
        ) AS parts (since, skips, sums)
    )
FROM (
    SELECT unnest(%(item_id)s::text[]), unnest(%(events)s::bigint[]), unnest(%(positives)s::bigint[]),
           unnest(%(decayed)s::text[])::float8[]
) AS given (id, events, positives, decayed)
WHERE c.item_id = given.id COLLATE "C";
SELECT streamer_data.reheat(ARRAY(
    SELECT id FROM unnest(%(item_id)s::text[], %(positives)s::bigint[]) AS given (id, positives)
    WHERE positives <> 0
));

-- name: replace_withheld
-- A user who has been forgotten since has no counts, and so gets no rows.
SELECT streamer_data.lock_users(false);
DELETE FROM streamer_data.withheld_rows WHERE id = ANY (%(ids)s::bigint[]);
INSERT INTO streamer_data.withheld_rows (user_id, item_id, context, time_us, timed, events, positives)
SELECT u.user_id, i.item_id, context,
       CASE WHEN timed THEN time_us ELSE streamer_data.microseconds(i.last_event_at) END,
       timed, given.events, given.positives
FROM unnest(
    %(user_id)s::text[], %(item_id)s::text[], %(context)s::text[], %(time_us)s::bigint[],
    %(timed)s::boolean[], %(events)s::bigint[], %(positives)s::bigint[]
) AS given (user_id, item_id, context, time_us, timed, events, positives)
JOIN streamer_data.user_counts u ON u.user_id = given.user_id COLLATE "C"
JOIN streamer_data.item_counts i ON i.item_id = given.item_id COLLATE "C";
UPDATE streamer_data.totals
SET withheld_events = withheld_events + %(more_events)s,
    withheld_positives = withheld_positives + %(more_positives)s;
