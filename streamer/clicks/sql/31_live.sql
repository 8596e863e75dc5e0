-- The score of `live` for one user and item. models/live.py explains the features, and computes
-- the same for the worker.

-- Odds of positives against skips, shrunk to `prior` odds with the strength of so many events.
CREATE OR REPLACE FUNCTION streamer_data.shrunk_odds(
    positives double precision, skips double precision, prior double precision,
    strength double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (positives * (1 + prior) + strength * prior) / (skips * (1 + prior) + strength);

-- The features that all items share in one call.
CREATE OR REPLACE FUNCTION streamer_data.user_features(
    events bigint, recent bytea, user_lift double precision, clock_us bigint
) RETURNS double precision[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    away_minutes double precision := 3000;
BEGIN
    IF recent <> '' THEN
        away_minutes := least(3000, greatest(
            clock_us - streamer_data.entry_time_us(substr(recent, length(recent) - 7)), 0
        ) / 60e6::float8);
    END IF;
    RETURN ARRAY[
        ln(coalesce(user_lift, 1)), ln(1::float8 + coalesce(events, 0)), 0.5 ^ (away_minutes / 10),
        ln(1 + away_minutes)
    ];
END $$;

-- The match of tastes, and how far the biases differ from what `smoothed` said at the fit.
CREATE OR REPLACE FUNCTION streamer_data.opinion(
    user_weights real[], user_base real, item_weights real[], item_base real
) RETURNS double precision[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[
    streamer_data.dot(user_weights[3:], item_weights[3:]),
    user_weights[1]::float8 * item_weights[1] + user_weights[2]::float8 * item_weights[2]
        - user_base - item_base
];

CREATE OR REPLACE FUNCTION streamer_data.live_score(
    fit streamer_data.live_fit, overall double precision, item_strength double precision,
    skips double precision[], positives double precision[], age_us bigint,
    user_features double precision[], repeats double precision[], opinion double precision[],
    context_effect double precision
) RETURNS double precision LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    overall_odds double precision := overall / (1 - overall);
    odds double precision := streamer_data.shrunk_odds(
        greatest(positives[7], 0), greatest(skips[7], 0), overall_odds, item_strength
    );
    x double precision[] := user_features || ARRAY[
        ln(1 + coalesce(repeats[1], 0)), ln(1 + coalesce(repeats[3], 0)),
        least(coalesce(repeats[2], 0), 1), coalesce(opinion[1], 0), coalesce(opinion[2], 0),
        coalesce(context_effect, 0),
        ln(1 + 1000 * greatest(ln(
            (greatest(skips[7] + positives[7], 0) + 0.01) / (0.01 + greatest(
                (skips[5] + positives[5]) * streamer_data.left_after(age_us, 777600), 0
            ))
        ) / ln(2::float8), 0)),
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
    total := fit.intercept + ln(odds) + x[1] + x[10];
    FOR n IN 1 .. cardinality(x) LOOP
        x[n] := least(greatest(x[n], fit.lows[n]), fit.highs[n]);
        total := total + fit.slopes[n] * x[n];
    END LOOP;
    FOR n IN 1 .. cardinality(fit.products) LOOP
        total := total + fit.products[n] * x[fit.firsts[n]] * x[fit.seconds[n]];
    END LOOP;
    RETURN streamer_data.expit(total);
END $$;
