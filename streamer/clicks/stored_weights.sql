-- name: prefer_indexes
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;

-- name: users
COPY (
    SELECT place, weights, encode(evidence, 'hex')
    FROM unnest(%(ids)s::text[]) WITH ORDINALITY AS given (id, place), LATERAL (
        SELECT * FROM streamer_data.user_weights
        WHERE fit_id = %(fit_id)s AND user_id = id COLLATE "C" LIMIT 1
    ) AS stored
) TO STDOUT CSV;

-- name: items
COPY (
    SELECT place, weights, encode(evidence, 'hex')
    FROM unnest(%(ids)s::text[]) WITH ORDINALITY AS given (id, place), LATERAL (
        SELECT * FROM streamer_data.item_weights
        WHERE fit_id = %(fit_id)s AND item_id = id COLLATE "C" LIMIT 1
    ) AS stored
) TO STDOUT CSV;
