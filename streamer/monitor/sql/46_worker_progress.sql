CREATE OR REPLACE FUNCTION streamer_data.killed_worker()
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'The worker was killed or frozen, perhaps for lack of memory.';

-- A row for each of the worker's models that has data to learn from, and is not learning it.
-- It judges what cycles have done, so a worker that lives but publishes nothing cannot hide that.
-- A model of any age is fine while nothing new has been counted.
CREATE OR REPLACE VIEW streamer_data.stalled_models AS
WITH models (job, subject, fitted_at, outdated) AS (
    SELECT 'click models', 'The click model', fitted_at,
           s.changes IS DISTINCT FROM t.changes AND t.events + t.positives > 0
    FROM streamer_data.serving s, streamer_data.totals t
    UNION ALL
    SELECT 'lists', 'The list model', fitted_at,
           -- Products outdate the lists too, and a job that gave an error had something to learn.
           (s.changes[1] IS DISTINCT FROM t.changes OR j.error <> streamer_data.killed_worker())
           AND EXISTS (SELECT FROM streamer_data.likes)
    FROM streamer_data.list_serving s, streamer_data.totals t, streamer_data.worker_jobs j
    WHERE j.name = 'lists'
    UNION ALL
    SELECT 'categories', 'The classifier', finished_at,
           c.changes IS DISTINCT FROM r.changes AND c.products > 0
    FROM streamer_data.classifier c
    LEFT JOIN (SELECT * FROM streamer_data.category_runs ORDER BY run_id DESC LIMIT 1) r ON true
), worker AS (
    SELECT coalesce(expires_at < now(), false) AS died,
           now() - (SELECT min(started_at) FROM streamer_data.worker_jobs) AS cycle_age,
           (SELECT array_agg(DISTINCT role) FROM streamer.processes WHERE alive) AS alive
    FROM streamer_data.worker_lease
)
SELECT job, finding.state, concat_ws(' ', subject, coalesce(
    'was last fitted ' || streamer_data.duration(now() - fitted_at) || ' ago,',
    'has never been fitted,'
), finding.cause) AS message
FROM models JOIN streamer_data.worker_jobs j ON j.name = job, worker, LATERAL (
    SELECT failures + (died AND started_at IS NOT NULL)::integer AS unfinished,
           CASE WHEN died AND started_at IS NOT NULL THEN streamer_data.killed_worker()
                ELSE error END AS latest_error
) AS cycles, LATERAL (
    SELECT state, cause FROM (VALUES
        -- One cycle that was stopped on request is no fault.
        (1, latest_error IS NOT NULL OR unfinished > 1,
            CASE WHEN unfinished > 2 OR coalesce(fitted_at, succeeded_at) < now() - interval '1 h'
                THEN 'failing' ELSE 'warning' END,
            format('and %s did not finish. %s', streamer_data.counted_noun(unfinished, 'cycle'),
                coalesce(latest_error, 'The worker was stopped: let it run for a whole cycle.'))),
        (2, cycle_age > interval '3 h', 'failing', format(
            'and a cycle has been running for %s: read the worker''s log, and restart it.',
            streamer_data.duration(cycle_age))),
        -- A daily `work --once` gets a warning between its cycles, and no failure.
        (3, alive = '{consumer}' AND succeeded_at < now() - interval '1 h',
            CASE WHEN succeeded_at < now() - interval '2 days' THEN 'failing' ELSE 'warning' END,
            'and records are being counted with no worker: start `streamer work`.')
    ) AS findings (rank, holds, state, cause)
    WHERE holds ORDER BY rank LIMIT 1
) AS finding
WHERE outdated;
