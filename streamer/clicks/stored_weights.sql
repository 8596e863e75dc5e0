-- name: prefer_indexes
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;

-- name: read
-- `side` is user or item.
COPY (
    SELECT place, weights, encode(evidence, 'hex')
    FROM unnest(%(ids)s::text[]) WITH ORDINALITY AS given (id, place), LATERAL (
        SELECT * FROM streamer_data.{side}_weights
        WHERE fit_id = %(fit_id)s AND {side}_id = id COLLATE "C" LIMIT 1
    ) AS stored
) TO STDOUT CSV;
