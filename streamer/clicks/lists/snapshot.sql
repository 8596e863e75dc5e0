-- name: extent
SELECT now(), ARRAY[t.changes, c.changes], c.category_separator
FROM streamer_data.totals t, streamer_data.classifier c;

-- name: items
COPY (
    SELECT item_id, events, positives,
           (NOT EXISTS (SELECT FROM streamer_data.ineligible_items WHERE id = item_id))::text
    FROM streamer_data.model_item_counts
) TO STDOUT CSV;

-- name: products
COPY (
    SELECT id, name, streamer_data.on_offer(available, expires_us)::text
    FROM streamer_data.catalogue LEFT JOIN unnest(categories) AS name ON true WHERE id IS NOT NULL
) TO STDOUT CSV;
