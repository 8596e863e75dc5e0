-- name: check
UPDATE streamer_data.serving s SET checked_at = now()
FROM streamer_data.totals t
RETURNING s.model, s.pinned,
    s.changes IS DISTINCT FROM t.changes
    OR s.click_delay IS DISTINCT FROM %(click_delay)s
    OR s.training_events IS DISTINCT FROM %(training_events)s
    OR coalesce(s.last_unsettled_at + s.click_delay <= now(), false);

-- name: pin
-- Clearing `changes` makes the next cycle run.
UPDATE streamer_data.serving
SET pinned = %(model)s, changes = NULL,
    reason = CASE WHEN %(model)s IS NULL AND pinned = model
                  THEN 'It was pinned, and stays until another model beats it.' ELSE reason END
RETURNING model;

-- name: has_passed
SELECT EXISTS (SELECT FROM streamer_data.fits WHERE model = %(model)s)
   AND NOT EXISTS (SELECT FROM streamer_data.held_back_models WHERE model = %(model)s);

-- name: holds
SELECT model, cause, reason FROM streamer_data.held_back_models;

-- name: clear_holds
DELETE FROM streamer_data.held_back_models;

-- name: add_hold
INSERT INTO streamer_data.held_back_models
VALUES (%(model)s, %(cause)s, %(reason)s, %(was_serving)s);

-- name: lock
SELECT pinned FROM streamer_data.serving FOR UPDATE;

-- name: switch
UPDATE streamer_data.serving
SET since = CASE WHEN model = %(model)s THEN since ELSE clock_timestamp() END,
    model = %(model)s, reason = %(reason)s,
    (fit_id, logistic, live, weights_fit_id, patch_id) = (
        SELECT id, logistic, live, weights_fit_id, patch_id FROM streamer_data.fits
        WHERE model = %(model)s
    );

-- name: record_cycle
UPDATE streamer_data.serving
SET user_strength = %(user_strength)s,
    item_strength = %(item_strength)s, run_id = %(run_id)s, fitted_at = clock_timestamp(),
    checked_at = clock_timestamp(), changes = %(changes)s, click_delay = %(click_delay)s,
    training_events = %(training_events)s, last_unsettled_at = to_timestamp(%(last_unsettled_us)s / 1e6);
