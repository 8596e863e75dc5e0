-- The usual AUC is the serving model's own median over the 288 cycles before the latest (a day, at
-- the default pace), whether or not it served then. Only cycles under the same protocol compare.

CREATE OR REPLACE VIEW streamer.serving_trend AS
SELECT e.run_id, e.finished_at, e.model, e.auc, e.auc_low, e.auc_high, usual.auc AS usual_auc,
       CASE
           WHEN e.auc IS NULL OR usual.auc IS NULL THEN NULL
           WHEN e.auc_high < usual.auc THEN 'worse'
           WHEN e.auc_low > usual.auc THEN 'better'
           ELSE 'steady'
       END AS trend
FROM streamer.evaluations e, LATERAL (
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY (
        SELECT max(b.auc) FROM streamer_data.evaluations b
        WHERE (b.run_id, b.model) = (r.id, e.model)
    )) AS auc
    FROM (
        SELECT id, protocol FROM streamer_data.runs
        WHERE id < e.run_id AND command = 'work' AND state = 'finished' ORDER BY id DESC LIMIT 288
    ) r
    WHERE r.protocol = e.protocol
) AS usual
WHERE (e.run_id, e.model) = (SELECT run_id, model FROM streamer.serving_model)
LIMIT 1;

COMMENT ON VIEW streamer.serving_trend IS
    'One row, after the first cycle: whether the serving model is getting better or worse.';
COMMENT ON COLUMN streamer.serving_trend.run_id IS 'The worker''s latest cycle.';
COMMENT ON COLUMN streamer.serving_trend.finished_at IS 'When it finished.';
COMMENT ON COLUMN streamer.serving_trend.model IS 'The model that serves.';
COMMENT ON COLUMN streamer.serving_trend.auc IS 'Its AUC, as in `evaluations`.';
COMMENT ON COLUMN streamer.serving_trend.auc_low IS 'The lower end of its 95% interval.';
COMMENT ON COLUMN streamer.serving_trend.auc_high IS 'The upper end.';
COMMENT ON COLUMN streamer.serving_trend.usual_auc IS
    'That model''s median AUC in up to 288 cycles before; NULL with none.';
COMMENT ON COLUMN streamer.serving_trend.trend IS
    '`better` or `worse` when the usual AUC lies outside the interval, or else `steady`.';

CREATE OR REPLACE VIEW streamer.held_back_models AS
SELECT model, reason FROM streamer_data.held_back_models;

COMMENT ON VIEW streamer.held_back_models IS
    'The click models that the last cycle did not allow to serve, pinned or not.';
COMMENT ON COLUMN streamer.held_back_models.model IS 'The model''s name.';
COMMENT ON COLUMN streamer.held_back_models.reason IS 'Why it is held back.';
