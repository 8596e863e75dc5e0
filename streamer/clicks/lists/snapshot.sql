-- name: changes
TABLE streamer_data.list_changes;

-- name: items
COPY (
    SELECT item_id, m.events, m.positives,
           (NOT EXISTS (SELECT FROM streamer_data.ineligible_items WHERE id = item_id))::text
    FROM streamer_data.model_item_counts m
    WHERE %(from_us)s::bigint IS NULL OR item_id IN (
        SELECT item_id FROM streamer_data.item_counts
        WHERE last_event_at >= streamer_data.instant(%(from_us)s::bigint)
    )
) TO STDOUT CSV;
