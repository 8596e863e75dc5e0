-- A process is silent when its heartbeat is overdue, and stuck when the heartbeat goes on but its
-- loop does not. A worker gets longer for both, since one step of a large fit takes a while.

-- When the database last came back. No process could report or count while it was away. The
-- dashboard gives the setting, since it also sees outages that were no restart.
CREATE OR REPLACE FUNCTION streamer_data.back_since()
RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(
    nullif(current_setting('streamer.back_since', true), '')::timestamptz,
    pg_postmaster_start_time()
);

CREATE OR REPLACE VIEW streamer.processes AS
SELECT role, host, pid, state, state IN ('running', 'failing', 'stuck', 'awaited') AS alive,
       problem, note, started_at, seen_at, progressed_at, interval_seconds, records, cpu_seconds,
       service_id, topics
FROM streamer_data.heartbeats, LATERAL (
    SELECT CASE
        WHEN ended AND problem IS NULL THEN 'stopped'
        WHEN ended THEN 'failed'
        WHEN now() - seen_at > CASE role WHEN 'consumer' THEN interval '20 s' ELSE '60 s' END
            THEN CASE WHEN now() - streamer_data.back_since() < '20 s' AND now() - seen_at < '1 h'
                THEN 'awaited' ELSE 'silent' END
        WHEN problem IS NOT NULL THEN 'failing'
        WHEN now() - progressed_at > CASE role
            WHEN 'consumer' THEN interval '2 min'
            ELSE interval '3 h' + make_interval(secs => coalesce(interval_seconds, 0))
        END THEN 'stuck'
        ELSE 'running'
    END AS state
) AS judged;

COMMENT ON VIEW streamer.processes IS
    'The consumers and workers of the last hour, and the latest of each however old.';
COMMENT ON COLUMN streamer.processes.role IS '`consumer` or `worker`.';
COMMENT ON COLUMN streamer.processes.host IS 'The name of its machine or container.';
COMMENT ON COLUMN streamer.processes.pid IS 'Its process id there.';
COMMENT ON COLUMN streamer.processes.state IS
    '`running`; `failing` or `stuck` while it lives but gets nothing done; `stopped` or `failed`'
    ' once it has ended; `silent` if it was killed, frozen or cut off; `awaited` instead, for 20'
    ' seconds after the database has come back from an outage of under an hour.';
COMMENT ON COLUMN streamer.processes.alive IS 'Whether its heartbeat goes on, or is awaited.';
COMMENT ON COLUMN streamer.processes.problem IS 'Why it is failing or has failed.';
COMMENT ON COLUMN streamer.processes.note IS 'Something that does not stop it, such as a missing topic.';
COMMENT ON COLUMN streamer.processes.started_at IS 'When it started.';
COMMENT ON COLUMN streamer.processes.seen_at IS 'Its latest heartbeat.';
COMMENT ON COLUMN streamer.processes.progressed_at IS 'When its loop last completed a pass.';
COMMENT ON COLUMN streamer.processes.interval_seconds IS
    'A worker''s pause between cycles; NULL for `work --once` and for a consumer.';
COMMENT ON COLUMN streamer.processes.records IS 'Records that it has read from Kafka.';
COMMENT ON COLUMN streamer.processes.cpu_seconds IS 'Processor time that it has used.';
COMMENT ON COLUMN streamer.processes.service_id IS
    'The same for the processes of one `consume --processes N`.';
COMMENT ON COLUMN streamer.processes.topics IS 'The topics that a consumer is set to read.';

-- The process whose state the check of each role reports: a running one, or else the one that
-- ended last. Of processes that ended together it is the one that failed, and so stopped the rest.
CREATE OR REPLACE VIEW streamer_data.leading_processes AS
SELECT DISTINCT ON (role) *, count(*) FILTER (WHERE state = 'running') OVER roles AS running
FROM streamer.processes
WINDOW roles AS (PARTITION BY role)
ORDER BY role, alive DESC, state = 'running' DESC, state = 'awaited',
         max(seen_at) OVER (PARTITION BY service_id) DESC, state = 'failed' DESC, seen_at DESC;
