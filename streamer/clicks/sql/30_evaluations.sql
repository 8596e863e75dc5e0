-- What each run measured. AUC is the chance that a random positive outscores a random negative,
-- with ties counting half.

CREATE OR REPLACE VIEW streamer.model_runs AS
SELECT id AS run_id, command, state, started_at, finished_at, protocol, serving, note, error
FROM streamer_data.runs;

COMMENT ON VIEW streamer.model_runs IS
    'Each cycle of the worker that fitted click models, and each `streamer evaluate`.';
COMMENT ON COLUMN streamer.model_runs.run_id IS 'The run. Later runs have higher ids.';
COMMENT ON COLUMN streamer.model_runs.command IS '`work` or `evaluate`.';
COMMENT ON COLUMN streamer.model_runs.state IS
    '`running`, `finished`, `failed`, or `killed` once a later cycle finds that it never ended.';
COMMENT ON COLUMN streamer.model_runs.started_at IS 'When it began.';
COMMENT ON COLUMN streamer.model_runs.finished_at IS 'When it ended; NULL if running or killed.';
COMMENT ON COLUMN streamer.model_runs.protocol IS '`time` or `paper`.';
COMMENT ON COLUMN streamer.model_runs.serving IS 'The model that served once it had finished.';
COMMENT ON COLUMN streamer.model_runs.note IS 'Why that model served, for a cycle of the worker.';
COMMENT ON COLUMN streamer.model_runs.error IS 'Why it failed. The earlier model kept serving.';

CREATE OR REPLACE VIEW streamer.serving_model AS
SELECT model, pinned, reason, since, run_id, fitted_at, checked_at, user_strength, item_strength,
       list_model, list_pinned, list_reason, lists_fitted_at
FROM streamer_data.serving, streamer_data.list_reason;

COMMENT ON VIEW streamer.serving_model IS 'One row: the models behind `score` and `recommend`.';
COMMENT ON COLUMN streamer.serving_model.model IS 'The name of the click model that serves.';
COMMENT ON COLUMN streamer.serving_model.pinned IS
    'The model that `streamer pin` chose; NULL while the worker chooses. It serves only while it '
    'is not clearly worse than the plain counts.';
COMMENT ON COLUMN streamer.serving_model.reason IS 'Why it serves.';
COMMENT ON COLUMN streamer.serving_model.since IS 'When this kind of model began to serve.';
COMMENT ON COLUMN streamer.serving_model.run_id IS 'The last cycle that finished; NULL before one.';
COMMENT ON COLUMN streamer.serving_model.fitted_at IS 'When that cycle finished.';
COMMENT ON COLUMN streamer.serving_model.checked_at IS
    'When a worker last looked for new events, even if it found none.';
COMMENT ON COLUMN streamer.serving_model.user_strength IS
    'How many events at the overall rate `smoothed` adds to each user.';
COMMENT ON COLUMN streamer.serving_model.item_strength IS 'The same for each item.';
COMMENT ON COLUMN streamer.serving_model.list_model IS
    'The list model that orders `recommend`; NULL while it orders by the chance of a click.';
COMMENT ON COLUMN streamer.serving_model.list_pinned IS
    'What `streamer pin --lists` chose; NULL while the worker chooses.';
COMMENT ON COLUMN streamer.serving_model.list_reason IS 'Which order `recommend` uses, and why.';
COMMENT ON COLUMN streamer.serving_model.lists_fitted_at IS 'When the list models were last fitted.';

CREATE OR REPLACE VIEW streamer.evaluations AS
SELECT e.run_id, r.finished_at, r.protocol, e.model, e.parameters, e.auc, e.auc_low, e.auc_high,
       e.user_auc, e.average_precision, e.log_loss, e.coverage, e.train_events, e.test_events,
       e.test_positives, e.fit_seconds, e.serving, e.note, e.slate_auc
FROM streamer_data.evaluations e JOIN streamer_data.runs r ON r.id = e.run_id;

COMMENT ON VIEW streamer.evaluations IS
    'Each click model on held-out events, for each run. Over several splits, figures are means.';
COMMENT ON COLUMN streamer.evaluations.run_id IS 'The run, as in `model_runs`.';
COMMENT ON COLUMN streamer.evaluations.finished_at IS 'When the run ended.';
COMMENT ON COLUMN streamer.evaluations.protocol IS
    '`time` (the latest 30% of events are the test) or `paper` (a random 30%).';
COMMENT ON COLUMN streamer.evaluations.model IS 'The model''s name.';
COMMENT ON COLUMN streamer.evaluations.parameters IS 'Its settings, such as `communities`.';
COMMENT ON COLUMN streamer.evaluations.auc IS
    'The area under the ROC curve. NULL, with a note, unless the test has both classes.';
COMMENT ON COLUMN streamer.evaluations.auc_low IS
    'The lower end of a 95% interval that treats users, not events, as independent.';
COMMENT ON COLUMN streamer.evaluations.auc_high IS 'The upper end of that interval.';
COMMENT ON COLUMN streamer.evaluations.user_auc IS
    'AUC within each user who has both classes, averaged: how well it orders one user''s items.';
COMMENT ON COLUMN streamer.evaluations.slate_auc IS
    'AUC within each slate that has both classes, averaged. A slate is one user''s events of one '
    'instant. NULL under `paper`, or with no such slate.';
COMMENT ON COLUMN streamer.evaluations.average_precision IS
    'Precision, averaged over the positives'' ranks.';
COMMENT ON COLUMN streamer.evaluations.log_loss IS
    'Mean negative log-likelihood; NULL where the score is no probability.';
COMMENT ON COLUMN streamer.evaluations.coverage IS
    'The share of test events that the model scored itself, with no fallback.';
COMMENT ON COLUMN streamer.evaluations.train_events IS 'Events in the training part.';
COMMENT ON COLUMN streamer.evaluations.test_events IS 'Events in the test.';
COMMENT ON COLUMN streamer.evaluations.test_positives IS 'Positives among those.';
COMMENT ON COLUMN streamer.evaluations.fit_seconds IS 'Time spent fitting, for one split.';
COMMENT ON COLUMN streamer.evaluations.serving IS 'Whether this model served once the run ended.';
COMMENT ON COLUMN streamer.evaluations.note IS 'Anything unusual, such as why AUC is NULL.';

CREATE OR REPLACE VIEW streamer.roc_points AS
SELECT e.run_id, e.model, e.parameters,
       p.false_positive_rate::numeric::double precision,
       p.true_positive_rate::numeric::double precision
FROM streamer_data.evaluations e
JOIN streamer_data.curves c USING (run_id, position)
CROSS JOIN unnest(c.false_positive_rates, c.true_positive_rates)
    AS p (false_positive_rate, true_positive_rate);

COMMENT ON VIEW streamer.roc_points IS
    'Up to 65 points of each evaluation''s ROC curve, from its first split. Filter it by `run_id`.';
COMMENT ON COLUMN streamer.roc_points.run_id IS 'The run.';
COMMENT ON COLUMN streamer.roc_points.model IS 'The model''s name.';
COMMENT ON COLUMN streamer.roc_points.parameters IS 'Its settings, as in `evaluations`.';
COMMENT ON COLUMN streamer.roc_points.false_positive_rate IS
    'The share of negatives that score at or above a threshold.';
COMMENT ON COLUMN streamer.roc_points.true_positive_rate IS 'The share of positives that do.';

CREATE OR REPLACE VIEW streamer.calibration_points AS
SELECT e.run_id, e.model, e.parameters, p.predicted::numeric::double precision,
       p.observed::numeric::double precision, p.events
FROM streamer_data.evaluations e
JOIN streamer_data.curves c USING (run_id, position)
CROSS JOIN unnest(c.predicted_rates, c.observed_rates, c.bin_events)
    AS p (predicted, observed, events);

COMMENT ON VIEW streamer.calibration_points IS
    'Test events in up to ten bins by score, for models that give probabilities. Filter it by '
    '`run_id`.';
COMMENT ON COLUMN streamer.calibration_points.run_id IS 'The run.';
COMMENT ON COLUMN streamer.calibration_points.model IS 'The model''s name.';
COMMENT ON COLUMN streamer.calibration_points.parameters IS 'Its settings, as in `evaluations`.';
COMMENT ON COLUMN streamer.calibration_points.predicted IS 'The bin''s mean score.';
COMMENT ON COLUMN streamer.calibration_points.observed IS
    'Its share of positives, which a calibrated model predicts.';
COMMENT ON COLUMN streamer.calibration_points.events IS 'Its size.';
