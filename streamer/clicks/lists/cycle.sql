-- name: expire_runs
-- The runs whose lists serve stay, however old.
DELETE FROM streamer_data.list_evaluations
WHERE finished_at < now() - %(days)s * interval '1 day'
  AND (run_id <@ (SELECT fits FROM streamer_data.list_serving)) IS NOT TRUE;

-- name: check
-- Lists that have gone on are made anew after a while, even if nothing more comes.
SELECT s.pinned, s.held_back, s.user_lists_model,
       s.changes IS DISTINCT FROM c.changes AND c.changes[1] > 0
       OR upper(s.fits) - lower(s.fits) > 1
          AND EXISTS (SELECT FROM streamer_data.list_start WHERE began_at < now() - %(most_age)s)
FROM streamer_data.list_serving s, streamer_data.list_changes c;

-- name: drop_replaced
-- A reader fetches all rows of a category, so those from earlier steps must not pile up.
DELETE FROM streamer_data.common_lists
WHERE fit_id > (SELECT lower(fits) FROM streamer_data.list_serving) AND fit_id < %(fit_id)s
  AND (name, category) IN (
      SELECT name, category FROM streamer_data.common_lists WHERE fit_id = %(fit_id)s
  );

-- name: publish
-- A pin that was set during the cycle makes the next one run.
UPDATE streamer_data.list_serving
SET fits = CASE WHEN %(goes_on)s THEN fits ELSE '{}' END
           + multirange(int4range(%(fit_id)s, %(fit_id)s, '[]')),
    fitted_at = clock_timestamp(),
    changes = CASE WHEN pinned IS NOT DISTINCT FROM %(pinned)s THEN %(changes)s::bigint[] END,
    users_choose = %(users_choose)s, users_choose_reason = %(users_choose_reason)s,
    winner = CASE WHEN %(has_likes)s THEN %(winner)s END, winner_reason = %(winner_reason)s,
    held_back = %(held_back)s, user_lists_model = %(user_lists_model)s;
SELECT list_reason FROM streamer.serving_model;

-- name: drop_user_lists
SELECT streamer_data.lock_users(false);
DELETE FROM streamer_data.user_lists
WHERE (fit_id <@ (SELECT fits FROM streamer_data.list_serving)) IS NOT TRUE;

-- name: drop_other_lists
DELETE FROM streamer_data.item_lists
WHERE (fit_id <@ (SELECT fits FROM streamer_data.list_serving)) IS NOT TRUE;
DELETE FROM streamer_data.common_lists
WHERE (fit_id <@ (SELECT fits FROM streamer_data.list_serving)) IS NOT TRUE;
