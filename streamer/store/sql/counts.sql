-- name: add_users
INSERT INTO streamer_data.user_counts AS c (user_id, events, positives)
SELECT unnest(%(user_id)s::text[]), unnest(%(events)s::bigint[]), unnest(%(positives)s::bigint[])
ON CONFLICT (user_id) DO UPDATE
SET events = c.events + excluded.events, positives = c.positives + excluded.positives;

-- name: add_items
INSERT INTO streamer_data.item_counts AS c (item_id, events, positives, last_event_at)
SELECT item_id, events, positives, streamer_data.instant(time_us)
FROM unnest(
    %(item_id)s::text[], %(events)s::bigint[], %(positives)s::bigint[], %(time_us)s::bigint[]
) AS given(item_id, events, positives, time_us)
ON CONFLICT (item_id) DO UPDATE
SET events = c.events + excluded.events, positives = c.positives + excluded.positives,
    last_event_at = greatest(c.last_event_at, excluded.last_event_at);

-- name: add_totals
UPDATE streamer_data.totals
SET events = events + %(events)s, positives = positives + %(positives)s, changes = changes + 1;
