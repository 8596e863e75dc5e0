-- `score` as a view, for bulk work: the planner can join it by hashing, where the function looks up
-- each row on its own. The formulas are in 31_formulas.sql.

CREATE OR REPLACE VIEW streamer.scores AS
SELECT u.user_id, i.item_id, CASE WHEN s.is_live THEN streamer.score(u.user_id, i.item_id)
ELSE streamer_data.served_score(
    coalesce(up.weights, uw.weights), coalesce(ip.weights, iw.weights), s.logistic,
    streamer_data.lift(u.events, u.positives, s.user_strength, s.overall),
    streamer_data.lift(i.events, i.positives, s.item_strength, s.overall),
    s.overall
) END AS score
FROM streamer_data.user_counts u
LEFT JOIN streamer_data.user_weights uw
    ON uw.fit_id = (SELECT fit_id FROM streamer_data.serving) AND uw.user_id = u.user_id
LEFT JOIN streamer_data.user_weights up
    ON up.fit_id = (SELECT patch_id FROM streamer_data.serving) AND up.user_id = u.user_id
CROSS JOIN streamer_data.model_item_counts i
LEFT JOIN streamer_data.item_weights iw
    ON iw.fit_id = (SELECT fit_id FROM streamer_data.serving) AND iw.item_id = i.item_id
LEFT JOIN streamer_data.item_weights ip
    ON ip.fit_id = (SELECT patch_id FROM streamer_data.serving) AND ip.item_id = i.item_id
CROSS JOIN (
    SELECT (live).slow IS NOT NULL AS is_live, logistic, user_strength, item_strength,
           streamer_data.overall_rate(events, positives) AS overall
    FROM streamer_data.serving, streamer_data.model_totals
    -- Tells the planner that this is one row.
    LIMIT 1
) s;

COMMENT ON VIEW streamer.scores IS
    '`score` for every counted user with every counted item. Join your pairs to it: for many rows '
    'that is quicker than the function, unless `live` serves.';
COMMENT ON COLUMN streamer.scores.user_id IS 'The user.';
COMMENT ON COLUMN streamer.scores.item_id IS 'The item.';
COMMENT ON COLUMN streamer.scores.score IS 'The chance of a positive, from the serving model.';
