-- name: expire_runs
-- The run that serves stays, however old.
DELETE FROM streamer_data.list_evaluations
WHERE finished_at < now() - %(days)s * interval '1 day'
  AND run_id IS DISTINCT FROM (SELECT fit_id FROM streamer_data.list_serving);

-- name: check
SELECT s.pinned, s.held_back,
       s.changes IS DISTINCT FROM ARRAY[t.changes, c.changes] AND t.changes > 0
FROM streamer_data.list_serving s, streamer_data.totals t, streamer_data.classifier c;

-- name: drop_forgotten
-- After the lock, each call of forget_user has either left its marker or will see these rows. A
-- marker is dated some time before its transaction commits.
SELECT streamer_data.lock_users(false);
WITH forgotten AS MATERIALIZED (
    SELECT marker FROM streamer_data.forgotten_users
    WHERE forgotten_at > %(read_at)s - interval '1 hour'
)
DELETE FROM streamer_data.user_lists USING streamer_data.marker_salt
WHERE EXISTS (TABLE forgotten) AND fit_id = %(fit_id)s AND user_id = ANY (%(user_ids)s::text[])
  AND streamer_data.user_marker(salt, user_id) IN (TABLE forgotten);

-- name: publish
-- A pin that was set during the cycle makes the next one run.
UPDATE streamer_data.list_serving
SET fit_id = %(fit_id)s, fitted_at = clock_timestamp(),
    changes = CASE WHEN pinned IS NOT DISTINCT FROM %(pinned)s THEN %(changes)s::bigint[] END,
    users_choose = %(users_choose)s, users_choose_reason = %(users_choose_reason)s,
    winner = CASE WHEN %(has_likes)s THEN %(winner)s END, winner_reason = %(winner_reason)s,
    held_back = %(held_back)s, user_lists_model = %(user_lists_model)s;
SELECT list_reason FROM streamer.serving_model;

-- name: drop_user_lists
SELECT streamer_data.lock_users(false);
DELETE FROM streamer_data.user_lists
WHERE fit_id IS DISTINCT FROM (SELECT fit_id FROM streamer_data.list_serving);

-- name: drop_other_lists
DELETE FROM streamer_data.item_lists
WHERE fit_id IS DISTINCT FROM (SELECT fit_id FROM streamer_data.list_serving);
DELETE FROM streamer_data.common_lists
WHERE fit_id IS DISTINCT FROM (SELECT fit_id FROM streamer_data.list_serving);
