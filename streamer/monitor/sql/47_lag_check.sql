CREATE OR REPLACE VIEW streamer_data.lag_check AS
WITH wanted AS (SELECT * FROM streamer.partition_lag WHERE wanted)
SELECT finding.*
FROM (
    SELECT count(*) AS partitions, sum(lag) AS lag,
           streamer_data.counted_noun(sum(lag), 'record') AS records
    FROM wanted
) AS totals, (
    -- A partition with an obstacle is judged by that alone.
    SELECT sum(lag) AS readable, bool_or(stale) AS stale,
           make_interval(secs => max(wait_seconds)) AS wait,
           CASE WHEN every(lag_checked_at IS NOT NULL) THEN now() - min(lag_checked_at) END
               AS unchecked,
           min(format('`%s` partition %s', source, partition)) FILTER (
               WHERE wait_seconds > 60
                 AND greatest(updated_at, streamer_data.back_since()) < now() - interval '60 s'
           ) AS stalled
    FROM wanted WHERE obstacle IS NULL
) AS facts, (
    SELECT min(source) AS unread FROM streamer.partition_lag WHERE NOT wanted AND lag > 0
) AS dropped LEFT JOIN (
    SELECT state AS blocked, concat(
        message, ' It has been so for ', streamer_data.duration(age),
        ', as for ' || streamer_data.counted_noun(
            nullif(count(*) OVER (PARTITION BY cause), 1) - 1, 'more partition'), '.'
    ) AS obstacle
    FROM streamer_data.obstacles WHERE source IN (SELECT source FROM wanted)
    ORDER BY state = 'failing' DESC, state = 'warning' DESC, age DESC, source, partition LIMIT 1
) AS gravest ON true, LATERAL (
    SELECT state, message FROM (VALUES
        (1, blocked = 'failing', 'failing', obstacle),
        (2, readable > 0
            AND NOT EXISTS (SELECT FROM streamer.processes WHERE role = 'consumer' AND alive),
            'failing', format(
            '%s waiting, and no consumer is running: start `streamer consume`.', records)),
        (3, stalled IS NOT NULL, 'failing', format(
            '%s waiting, and %s has not moved for over a minute: read the consumer''s log.',
            records, stalled)),
        (4, wait > '5 min', 'failing', format(
            '%s waiting, some for %s: if the lag is not falling, add consumers.',
            records, streamer_data.duration(wait))),
        (5, blocked = 'warning', 'warning', obstacle),
        (6, stale, 'warning', format(
            'Lag is stale: %s. A running consumer or worker keeps it current.',
            coalesce('it was last checked ' || streamer_data.duration(unchecked) || ' ago',
                     'it was never checked'))),
        (7, wait > '1 min', 'warning', format(
            '%s waiting, some for %s.', records, streamer_data.duration(wait))),
        (8, unread IS NOT NULL, 'warning', format(
            '`%s` has records waiting, but no consumer is set to read it any more.', unread)),
        (9, blocked = 'ok', 'ok', format(
            '%s on the way, some behind an open transaction.', records)),
        (10, lag > 0, 'ok', format('%s on the way.', records)),
        (11, partitions > 0, 'ok', 'Caught up.'),
        (12, true, 'ok', 'No topic has been read.')
    ) AS findings (rank, holds, state, message)
    WHERE holds ORDER BY rank LIMIT 1
) AS finding;
