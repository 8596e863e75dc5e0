-- name: add
INSERT INTO streamer_data.fits DEFAULT VALUES RETURNING id;

-- name: supersede
UPDATE streamer_data.fits SET model = NULL, patch_id = NULL WHERE model <> ALL (%(kept)s::text[]);

-- name: name
UPDATE streamer_data.fits SET model = %(model)s, logistic = %(logistic)s, weights_fit_id = id
WHERE id = %(id)s;

-- name: name_live
UPDATE streamer_data.fits SET model = %(model)s, weights_fit_id = %(weights_fit_id)s, live = (
    %(slow)s, %(fast)s, %(strength)s, %(intercept)s, %(used)s::integer[], %(lows)s::float8[],
    %(highs)s::float8[], %(slopes)s::float8[], %(firsts)s::integer[], %(seconds)s::integer[],
    %(products)s::float8[]
)
WHERE id = %(id)s;

-- name: patch
-- A model that consults this one gets the patch too.
UPDATE streamer_data.fits SET patch_id = %(patch_id)s
WHERE weights_fit_id = (SELECT id FROM streamer_data.fits WHERE model = %(model)s);
SELECT id FROM streamer_data.fits WHERE model = %(model)s;

-- name: replace_effects
DELETE FROM streamer_data.context_effects;
INSERT INTO streamer_data.context_effects (field, value, log_odds)
SELECT unnest(%(field)s::text[]), unnest(%(value)s::text[]), unnest(%(log_odds)s::float8[]);

-- name: add_shortlist
INSERT INTO streamer_data.shortlists VALUES (%(fit_id)s, %(cohort)s, %(depth)s, %(item_ids)s);

-- name: drop_first_shortlist
DELETE FROM streamer_data.shortlists WHERE fit_id = %(fit_id)s AND segment = 0;

-- name: lock_users
SELECT streamer_data.lock_users(false);

-- name: superseded
-- A step of a failed attempt may have written users' weights after their fit was dropped.
WITH RECURSIVE written (id) AS (
    SELECT min(fit_id) FROM streamer_data.user_weights
    UNION ALL
    SELECT (SELECT min(fit_id) FROM streamer_data.user_weights WHERE fit_id > id)
    FROM written WHERE id IS NOT NULL
)
SELECT id FROM written WHERE id IS NOT NULL UNION SELECT id FROM streamer_data.fits
EXCEPT SELECT unnest(ARRAY[id, patch_id]) FROM streamer_data.fits WHERE model IS NOT NULL;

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
