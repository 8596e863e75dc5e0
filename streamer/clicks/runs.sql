-- name: mark_killed
UPDATE streamer_data.runs
SET state = 'killed', error = 'The worker ended in the middle of it, perhaps for lack of memory.'
WHERE state = 'running' AND command = 'work';

-- name: expire
-- The serving model's own run stays, however old.
DELETE FROM streamer_data.runs
WHERE coalesce(finished_at, started_at) < now() - %(days)s * interval '1 day'
  AND id IS DISTINCT FROM (SELECT run_id FROM streamer_data.serving);

-- name: start
INSERT INTO streamer_data.runs (command, started_at)
VALUES (%(command)s, now() - %(elapsed_seconds)s * interval '1 second')
RETURNING id;

-- name: fail
UPDATE streamer_data.runs SET state = 'failed', finished_at = now(), error = %(error)s
WHERE id = %(run_id)s AND state = 'running';

-- name: finish
UPDATE streamer_data.runs r
SET state = 'finished', finished_at = clock_timestamp(), protocol = %(protocol)s, error = NULL,
    serving = s.model, note = CASE WHEN r.command = 'work' THEN s.reason END
FROM streamer_data.serving s
WHERE r.id = %(run_id)s
RETURNING s.model;

-- name: add_evaluation
INSERT INTO streamer_data.evaluations (
    run_id, position, serving, auc, auc_low, auc_high, user_auc, slate_auc, average_precision,
    log_loss, coverage, fit_seconds, train_events, test_events, test_positives, model, parameters, note
) VALUES (
    %(run_id)s, %(position)s, %(serving)s, %(auc)s, %(auc_low)s, %(auc_high)s, %(user_auc)s,
    %(slate_auc)s, %(average_precision)s, %(log_loss)s, %(coverage)s, %(fit_seconds)s, %(train_events)s,
    %(test_events)s, %(test_positives)s, %(model)s, %(parameters)s, %(note)s
);

-- name: add_curves
INSERT INTO streamer_data.curves VALUES (
    %(run_id)s, %(position)s, %(false_positive_rates)s, %(true_positive_rates)s,
    %(predicted_rates)s, %(observed_rates)s, %(bin_events)s
);
