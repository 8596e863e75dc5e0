-- name: supersede
UPDATE streamer_data.fits SET model = NULL WHERE model <> ALL (%(kept)s::text[]);

-- name: add
INSERT INTO streamer_data.fits (model, logistic) VALUES (%(model)s, %(logistic)s);
UPDATE streamer_data.fits SET weights_fit_id = id WHERE model = %(model)s RETURNING id;

-- name: add_live
INSERT INTO streamer_data.fits (model, weights_fit_id, live)
VALUES (%(model)s, %(weights_fit_id)s, (
    %(slow)s, %(fast)s, %(strength)s, %(intercept)s, %(used)s::integer[], %(lows)s::float8[],
    %(highs)s::float8[], %(slopes)s::float8[], %(firsts)s::integer[], %(seconds)s::integer[],
    %(products)s::float8[]
))
RETURNING id;

-- name: replace_effects
DELETE FROM streamer_data.context_effects;
INSERT INTO streamer_data.context_effects (field, value, log_odds)
SELECT unnest(%(field)s::text[]), unnest(%(value)s::text[]), unnest(%(log_odds)s::float8[]);

-- name: add_shortlist
INSERT INTO streamer_data.shortlists VALUES (%(fit_id)s, %(cohort)s, %(depth)s, %(item_ids)s);

-- name: drop_baseline_shortlist
DELETE FROM streamer_data.shortlists WHERE fit_id = 0;

-- name: lock_users
SELECT streamer_data.lock_users(false);

-- name: forget
DELETE FROM streamer_data.user_weights
WHERE fit_id = ANY (%(fit_ids)s::integer[]) AND user_id = ANY (%(user_ids)s::text[]);

-- name: superseded
SELECT id FROM streamer_data.fits WHERE model IS NULL;

-- name: drop_some_users
-- Returns the last id dropped. With fewer than `count` left it drops none, and returns NULL.
WITH bound AS (
    SELECT user_id FROM streamer_data.user_weights
    WHERE fit_id = %(fit_id)s AND user_id > %(after)s
    ORDER BY user_id OFFSET %(count)s - 1 LIMIT 1
), dropped AS (
    DELETE FROM streamer_data.user_weights
    WHERE fit_id = %(fit_id)s AND user_id > %(after)s AND user_id <= (SELECT user_id FROM bound)
)
SELECT (SELECT user_id FROM bound);

-- name: drop_last_users
DELETE FROM streamer_data.user_weights WHERE fit_id = %(fit_id)s AND user_id > %(after)s;

-- name: drop
DELETE FROM streamer_data.item_weights WHERE fit_id = %(fit_id)s;
DELETE FROM streamer_data.shortlists WHERE fit_id = %(fit_id)s;
DELETE FROM streamer_data.fits WHERE id = %(fit_id)s;

-- name: prefer_indexes
-- Statistics know nothing of a new fit's id, and a wrong guess would scan every fit for each batch.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
