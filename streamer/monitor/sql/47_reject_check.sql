CREATE OR REPLACE VIEW streamer_data.reject_check AS
WITH reasons AS MATERIALIZED (TABLE streamer.reject_reasons)
SELECT state, message FROM (
    SELECT 1 + rejects_stopped::integer AS rank, recent_rejected AS size,
           CASE WHEN recent_rejected >= 100 AND recent_rejected_share > 0.05 AND NOT rejects_stopped
               THEN 'failing' ELSE 'warning' END AS state,
           CASE WHEN rejects_stopped THEN format(
               'Rejects from `%s` have stopped: the last came %s ago, and records count again.'
               ' There were %s, most often: %s. Run `streamer retry`; `streamer dismiss` deletes'
               ' those that it does not mend.', source, ago, records, reason
           ) ELSE format(
               '%s of `%s` (%s%%) rejected in the last ten minutes, the last %s ago, most often: %s.'
               ' Fix the cause, then run `streamer retry`; `streamer dismiss` deletes those that'
               ' can never count.', records, source, round(100 * recent_rejected_share), ago, reason
           ) END AS message
    FROM streamer.source_totals s, LATERAL (
        SELECT streamer_data.counted_noun(recent_rejected, 'record'),
               streamer_data.duration(greatest(now() - last_rejected_at, interval '0')),
               (SELECT rtrim(reason, '.') FROM reasons r WHERE r.source = s.source
                ORDER BY recent DESC, reason LIMIT 1)
    ) AS words (records, ago, reason)
    WHERE recent_rejected_share > 0.01
    UNION ALL
    SELECT 3, 0,
           CASE WHEN sum(records) > 0.01 * (SELECT sum(counted) FROM streamer_data.offsets)
               THEN 'warning' ELSE 'ok' END,
           coalesce(streamer_data.counted_noun(sum(records), 'rejected record')
               || ' stored, the last from '
               || streamer_data.duration(greatest(now() - max(last_rejected_at), interval '0'))
               || ' ago: `streamer retry` decodes them again, and `streamer dismiss` deletes those'
               || ' that it does not mend.',
               'No record is rejected.')
    FROM reasons
) AS findings
ORDER BY rank, state = 'failing' DESC, size DESC LIMIT 1;
