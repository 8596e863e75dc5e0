-- name: separator
SELECT category_separator FROM streamer_data.classifier;

-- name: products
COPY (
    SELECT id, name, streamer_data.on_offer(available, expires_us)::text
    FROM streamer_data.catalogue LEFT JOIN unnest(categories) AS name ON true WHERE id IS NOT NULL
) TO STDOUT CSV;

-- name: digests
COPY (
    SELECT DISTINCT ON (name, category) name, category, digest FROM streamer_data.common_lists
    WHERE fit_id <@ (SELECT fits FROM streamer_data.list_serving) AND category <> ''
    ORDER BY name, category, fit_id DESC
) TO STDOUT CSV;
