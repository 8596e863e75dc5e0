-- The arithmetic behind `score`, `rank_items` and the view `scores`, which only look up its inputs.
--
-- smoothed: with g the overall rate and m a prior's strength, a rate is shrunk to
--     (positives + m g) / (greatest(events, positives) + m), and
--     odds(u, y) = odds(u) odds(y) / odds(g).
--   An id never seen has the rate g. With no events at all the score is NULL.
-- A fitted model scores by the dot product of the user's and the item's weights, through its link.

-- Held off 0 and 1, where odds are undefined.
CREATE OR REPLACE FUNCTION streamer_data.overall_rate(events bigint, positives bigint)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN float8smaller(float8larger(streamer_data.rate(events, positives), 1e-9), 1 - 1e-9);

-- The odds of the shrunk rate, over the overall odds.
CREATE OR REPLACE FUNCTION streamer_data.lift(
    events bigint, positives bigint, strength double precision, overall double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (positives / overall + strength)
    / (greatest(events - positives, 0) / (1 - overall) + strength);

CREATE OR REPLACE FUNCTION streamer_data.smoothed(
    user_lift double precision, item_lift double precision, overall double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN overall / (overall + (1 - overall) / (coalesce(user_lift, 1) * coalesce(item_lift, 1)));

-- The log-odds are bounded, because exp raises an error where its result would underflow.
CREATE OR REPLACE FUNCTION streamer_data.expit(log_odds double precision)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1 / (1 + exp(-float8smaller(float8larger(log_odds, -30), 30)));

-- NULL unless the fit has seen both ids.
CREATE OR REPLACE FUNCTION streamer_data.dot(user_weights real[], item_weights real[])
RETURNS double precision LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    dot double precision := 0;
BEGIN
    FOR z IN 1 .. cardinality(user_weights) LOOP
        dot := dot + user_weights[z]::double precision * item_weights[z];
    END LOOP;
    RETURN dot;
END $$;

-- The score of any model but `live`. PostgreSQL inlines it, so the lifts are computed only
-- where they are needed.
CREATE OR REPLACE FUNCTION streamer_data.served_score(
    user_weights real[], item_weights real[], logistic boolean,
    user_lift double precision, item_lift double precision, overall double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(
    CASE WHEN logistic THEN streamer_data.expit(streamer_data.dot(user_weights, item_weights))
         ELSE float8smaller(streamer_data.dot(user_weights, item_weights), 1) END,
    streamer_data.smoothed(user_lift, item_lift, overall)
);
