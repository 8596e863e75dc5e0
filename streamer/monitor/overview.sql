-- Public views only: a role that `streamer grant` let in can run each of these.
-- Ages are worked out here, so that they never depend on the reader's clock.

-- name: begin
SET TRANSACTION READ ONLY;
SET LOCAL statement_timeout = '20s';
SET LOCAL jit = off;

-- name: note_outage
SELECT set_config('streamer.back_since', (now() - make_interval(secs => %(ago)s))::text, true);

-- name: checks
SELECT * FROM streamer.health
ORDER BY array_position('{consumer,topics,lag,counting,rejects,worker,model,categories,offers}'::text[], name);

-- name: totals
SELECT now() AS read_at, t.events, t.positives, t.probability AS positive_rate, m.products,
       (SELECT count(*) FROM streamer.category_priors) AS categories, m.vocabulary,
       (SELECT sum(lag)::bigint FROM streamer.partition_lag WHERE wanted) AS lag,
       (SELECT coalesce(sum(records), 0)::bigint FROM streamer.reject_reasons) AS rejected,
       s.*
FROM streamer.totals t, streamer.category_model m, (
    SELECT extract(epoch FROM now() - max(updated_at) FILTER (WHERE counted > 0))::float8
               AS age_seconds,
           sum(counted_per_second) AS records_per_second,
           sum(rejected_per_second) AS rejected_per_second,
           sum(skipped_per_second) AS skipped_per_second
    FROM streamer.source_totals
) AS s;

-- name: offers
SELECT * FROM streamer.product_totals;

-- name: cardinalities
SELECT * FROM streamer.census;

-- name: sources
-- Files go together, since there can be any number of them.
SELECT CASE origin WHEN 'topic' THEN source ELSE '(files)' END AS source,
       sum(counted)::bigint AS counted, sum(rejected)::bigint AS rejected,
       sum(filtered)::bigint AS filtered, sum(duplicates)::bigint AS duplicates,
       sum(forgotten)::bigint AS forgotten, sum(recent_rejected)::bigint AS recent_rejected,
       max(recent_rejected_share) AS recent_rejected_share,
       bool_and(rejects_stopped) AS rejects_stopped,
       extract(epoch FROM now() - max(updated_at))::float8 AS age_seconds
FROM streamer.source_totals GROUP BY origin, 1 ORDER BY origin DESC, 1;

-- name: partitions
SELECT source, partition, next_offset, lag, wait_seconds, stale, obstacle,
       extract(epoch FROM now() - lag_checked_at)::float8 AS age_seconds
FROM streamer.partition_lag WHERE wanted ORDER BY source, partition;

-- name: reject_reasons
SELECT source, reason, records, recent, count(*) OVER () AS total,
       extract(epoch FROM now() - last_rejected_at)::float8 AS age_seconds
FROM streamer.reject_reasons ORDER BY recent DESC, records DESC, source, reason LIMIT %(most)s;

-- name: processes
SELECT role, host, pid, state, problem, note, records, cpu_seconds, started_at, service_id::text,
       topics, extract(epoch FROM now() - progressed_at)::float8 AS idle_seconds
FROM streamer.processes WHERE alive ORDER BY role, host, pid;

-- name: serving
-- Figures are stale once records have come since, and no worker is about to measure them.
SELECT m.model, m.pinned, m.reason, m.since, m.run_id, t.auc, t.auc_low, t.auc_high, t.usual_auc,
       t.trend, ARRAY(SELECT model FROM streamer.held_back_models) AS held_back,
       m.list_model, m.list_pinned, m.list_reason,
       extract(epoch FROM now() - m.fitted_at)::float8 AS age_seconds,
       extract(epoch FROM now() - m.checked_at)::float8 AS checked_age_seconds,
       (SELECT max(interval_seconds) FROM streamer.processes) AS interval_seconds,
       coalesce(m.checked_at < (
           SELECT max(updated_at) FROM streamer.source_totals WHERE kind = 'interactions'
       ), false) AND NOT EXISTS (
           SELECT FROM streamer.processes WHERE role = 'worker' AND state = 'running'
       ) AS stale
FROM streamer.serving_model m LEFT JOIN streamer.serving_trend t ON true;

-- name: evaluations
-- The worker's latest cycle, or before the first, the latest `streamer evaluate`.
SELECT *, extract(epoch FROM now() - finished_at)::float8 AS age_seconds
FROM streamer.evaluations
WHERE run_id = coalesce(
    (SELECT run_id FROM streamer.serving_model),
    (SELECT max(run_id) FROM streamer.model_runs WHERE state = 'finished')
)
ORDER BY auc DESC NULLS LAST, model;

-- name: category_evaluation
SELECT *, extract(epoch FROM now() - finished_at)::float8 AS age_seconds,
       coalesce((SELECT checked_at FROM streamer.serving_model) < (
           SELECT max(updated_at) FROM streamer.source_totals WHERE kind = 'products'
       ), false) AND NOT EXISTS (
           SELECT FROM streamer.processes WHERE role = 'worker' AND state = 'running'
       ) AS stale
FROM streamer.category_evaluations ORDER BY run_id DESC LIMIT 1;

-- name: list_evaluations
-- The worker's latest cycle.
SELECT *, extract(epoch FROM now() - measured_at)::float8 AS age_seconds
FROM streamer.list_evaluations
WHERE run_id = (SELECT max(run_id) FROM streamer.list_evaluations WHERE command = 'work')
ORDER BY ndcg DESC NULLS LAST, model;
