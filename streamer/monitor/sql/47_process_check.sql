CREATE OR REPLACE VIEW streamer_data.process_checks AS
SELECT role, finding.state, finding.message
FROM (VALUES ('consumer', 'consume'), ('worker', 'work')) AS roles (role, command)
LEFT JOIN streamer_data.leading_processes p USING (role)
-- A process that is unwell beside a running one. A dead process stops mattering after an hour, or
-- once as many have started since its end as have died.
LEFT JOIN LATERAL (
    SELECT o.alive AS other_alive, format(
        'Another, on %s, %s', o.host, CASE o.state
            WHEN 'failing' THEN 'is failing. ' || o.problem
            WHEN 'stuck' THEN format('has got nowhere for %s: read its log, and restart it.',
                streamer_data.duration(now() - o.progressed_at))
            WHEN 'failed' THEN format('ended %s ago. %s',
                streamer_data.duration(now() - o.seen_at), o.problem)
            ELSE format('has been silent for %s: start `streamer %s` again.',
                streamer_data.duration(now() - o.seen_at), command)
        END) AS other
    FROM streamer.processes o
    WHERE o.role = roles.role AND o.state NOT IN ('running', 'stopped', 'awaited')
      AND o.seen_at > now() - interval '1 hour' AND (o.alive OR (
          SELECT count(*) FILTER (WHERE state IN ('failed', 'silent') AND seen_at >= o.seen_at)
                 > count(*) FILTER (WHERE started_at > o.seen_at)
          FROM streamer.processes WHERE role = o.role
      ))
    ORDER BY o.alive DESC, o.seen_at DESC LIMIT 1
) AS unwell ON true, LATERAL (
    SELECT state, message FROM (VALUES
        (1, p.state = 'failed', 'failing', format(
            'The %s ended %s ago. %s', role, streamer_data.duration(now() - seen_at), problem)),
        (2, p.state = 'failing', 'failing', problem),
        (3, p.state = 'silent', 'failing', format(
            'The %s on %s has been silent for %s: start `streamer %s` again, or if it still runs,'
            ' read in its log why it cannot write, as when PostgreSQL''s disk is full.',
            role, host, streamer_data.duration(now() - seen_at), command)),
        (4, p.state = 'stuck', 'failing', format(
            'The %s on %s has got nowhere for %s: read its log, and restart it.',
            role, host, streamer_data.duration(now() - progressed_at))),
        -- A consumer that lives keeps its partitions, so no other counts them.
        (5, p.state = 'running',
            CASE WHEN other IS NULL THEN 'ok'
                 WHEN other_alive AND role = 'consumer' THEN 'failing' ELSE 'warning' END,
            concat_ws(' ', streamer_data.counted_noun(running, role), 'running.', other, note)),
        (6, p.state = 'awaited', 'warning', format(
            'The database has just come back. Waiting for the %s on %s to report.', role, host)),
        (7, interval_seconds IS NOT NULL
            AND EXISTS (SELECT FROM streamer.processes WHERE role = 'consumer' AND alive)
            AND (SELECT max(updated_at) FROM streamer_data.offsets) > seen_at,
            CASE WHEN now() - seen_at > make_interval(secs => 3 * interval_seconds)
                THEN 'failing' ELSE 'warning' END,
            format('The worker was stopped %s ago, and events go on: start `streamer work`.',
                streamer_data.duration(now() - seen_at))),
        (8, p.state = 'stopped', 'ok', format(
            'No %s is running. The last one finished %s ago.',
            role, streamer_data.duration(now() - seen_at))),
        (9, true, 'ok', format('No %s has run. `streamer %s` starts one.', role, command))
    ) AS findings (rank, holds, state, message)
    WHERE holds ORDER BY rank LIMIT 1
) AS finding;
