-- name: categorised
SELECT wanted FROM unnest(%(ids)s::text[]) wanted
WHERE EXISTS (
    SELECT FROM streamer_data.versions WHERE id = wanted AND state = 'live' AND feed <> '{}' OFFSET 0
)
LIMIT 1;
