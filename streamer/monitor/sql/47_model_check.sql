CREATE OR REPLACE VIEW streamer_data.model_check AS
SELECT finding.*
FROM streamer.serving_model m
LEFT JOIN streamer.serving_trend t ON true
LEFT JOIN LATERAL (
    -- A model that merely lost to the counts, and that nobody asked for, is no cause for concern.
    SELECT string_agg(format('`%s`%s is held back. %s', h.model,
        CASE WHEN h.model = m.pinned THEN ' is pinned, but' END, h.reason), ' ' ORDER BY h.model)
    FROM streamer_data.held_back_models h
    WHERE h.model = m.pinned OR cause = 'error' OR cause = 'worse' AND was_serving
) AS held (reasons) ON true
LEFT JOIN (
    SELECT * FROM streamer_data.stalled_models WHERE job IN ('click models', 'lists')
    ORDER BY state, job LIMIT 1
) AS stalled ON true, streamer_data.list_serving lists, streamer_data.totals, LATERAL (
    SELECT state, message FROM (VALUES
        (1, stalled.state IS NOT NULL, stalled.state, stalled.message),
        (2, reasons IS NOT NULL, 'warning', format(
            '`%s` serves. %s Look for a change in the events.', m.model, reasons)),
        (3, auc_high < 0.45, 'warning', format(
            '`%s` serves, and its AUC of %s is worse than chance: look for inverted labels.',
            m.model, round(auc::numeric, 3))),
        (4, trend = 'worse' AND usual_auc - auc > 0.02, 'warning', format(
            'AUC has dropped to %s, from a usual %s: look for a change in the events.',
            round(auc::numeric, 3), round(usual_auc::numeric, 3))),
        (5, list_model IS NOT NULL AND held_back ? coalesce(list_pinned, 'blend'), 'warning',
            list_reason || ' Look for a change in the events.'),
        (6, NOT EXISTS (SELECT FROM streamer_data.item_counts), 'ok', 'No interactions yet.'),
        (7, events <= positives AND auc IS NULL, 'ok',
            'The events have no negatives, so there is no click chance to estimate. ' || list_reason),
        (8, auc IS NOT NULL, 'ok', format(
            '`%s` serves, with an AUC of %s measured %s ago.', m.model, round(auc::numeric, 3),
            streamer_data.duration(greatest(now() - finished_at, interval '0')))),
        (9, true, 'ok', format('`%s` serves. It has not been measured yet.', m.model))
    ) AS findings (rank, holds, state, message)
    WHERE holds ORDER BY rank LIMIT 1
) AS finding;
