-- The score of `live` for one user and item. models/live.py explains the features, and computes
-- the same for the worker.

-- Odds of positives against skips, shrunk to `prior` odds with the strength of so many events.
CREATE OR REPLACE FUNCTION streamer_data.shrunk_odds(
    positives double precision, skips double precision, prior double precision,
    strength double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (positives * (1 + prior) + strength * prior) / (skips * (1 + prior) + strength);

-- What all items share in one call, as `user_features` of live_score.
CREATE OR REPLACE FUNCTION streamer_data.user_features(
    events bigint, recent bytea, user_lift double precision, clock_us bigint
) RETURNS double precision[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[
    ln(coalesce(user_lift, 1)),
    ln(1::float8 + coalesce(events, 0)),
    CASE WHEN recent <> '' THEN streamer_data.left_after(
        clock_us - streamer_data.entry_time_us(substr(recent, length(recent) - 7)), 600
    ) ELSE 0 END
];

-- How far a fit differs from what `smoothed` said when it was made, in log-odds.
CREATE OR REPLACE FUNCTION streamer_data.opinion(
    user_weights real[], user_base real, item_weights real[], item_base real
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN streamer_data.dot(user_weights, item_weights) - user_base - item_base;

CREATE OR REPLACE FUNCTION streamer_data.live_score(
    fit streamer_data.live_fit, overall double precision, item_strength double precision,
    skips double precision[], positives double precision[], age_us bigint,
    user_features double precision[], repeats double precision[], opinion double precision,
    context_effect double precision
) RETURNS double precision LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    overall_odds double precision := overall / (1 - overall);
    odds double precision := streamer_data.shrunk_odds(
        greatest(positives[7], 0), greatest(skips[7], 0), overall_odds, item_strength
    );
    x double precision[] := user_features || ARRAY[
        ln(1 + coalesce(repeats[1], 0)), ln(1 + coalesce(repeats[3], 0)),
        least(coalesce(repeats[2], 0), 1), coalesce(opinion, 0), coalesce(context_effect, 0),
        ln(odds / overall_odds)
    ];
    z integer;
    decay double precision;
    s double precision;
    p double precision;
    total double precision;
BEGIN
    FOR step IN 1 .. 2 LOOP
        z := CASE step WHEN 1 THEN fit.slow ELSE fit.fast END;
        decay := streamer_data.left_after(age_us, (streamer_data.half_lives_s())[z]);
        s := greatest(skips[z] * decay, 0);
        p := greatest(positives[z] * decay, 0);
        odds := streamer_data.shrunk_odds(p, s, odds, fit.strength);
        x := x || ARRAY[ln(odds / overall_odds), ln(1 + p), ln(1 + p + s)];
    END LOOP;
    total := fit.intercept + ln(odds) + x[1] + x[8];
    FOR n IN 1 .. cardinality(x) LOOP
        x[n] := least(greatest(x[n], fit.lows[n]), fit.highs[n]);
        total := total + fit.slopes[n] * x[n];
    END LOOP;
    FOR n IN 1 .. cardinality(fit.products) LOOP
        total := total + fit.products[n] * x[fit.firsts[n]] * x[fit.seconds[n]];
    END LOOP;
    RETURN streamer_data.expit(total);
END $$;
