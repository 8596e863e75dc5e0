-- The score of `live`. models/live_fit.py explains the features, and computes the same in Python.
--
-- A single score's time goes into preparing expressions, and a slate's into running statements. So
-- both are few, and those that a call does not need are never reached.

-- The features that all items share in one call.
CREATE OR REPLACE FUNCTION streamer_data.shared_features(
    user_lift double precision, events bigint, recent bytea, clock_us bigint, context jsonb
) RETURNS double precision[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    last_us bigint := streamer_data.entry_time_us(nullif(substr(recent, length(recent) - 7), ''));
    away_minutes double precision := least(int8larger(clock_us - last_us, 0) / 60e6::float8, 3000);
BEGIN
    RETURN ARRAY[
        ln(coalesce(user_lift, 1)), ln(1::float8 + coalesce(events, 0)), 0.5 ^ (away_minutes / 10),
        ln(1 + away_minutes), 0, 0, 0, 0, 0, coalesce(streamer_data.context_log_odds(context), 0),
        0, 0, 0, 0, 0, 0, 0, 0
    ];
END $$;

-- `x` has the shared features. `bases` is the sum of the user's and the item's, and NULL unless the
-- consulted fit has seen both.
CREATE OR REPLACE FUNCTION streamer_data.live_score(
    fit streamer_data.live_fit, x double precision[], overall_odds double precision,
    strength double precision, skips double precision[], positives double precision[], age_us bigint,
    repeats double precision[], user_weights real[], item_weights real[], bases double precision
) RETURNS double precision LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    odds double precision := overall_odds;
    z integer := 7;
    n integer;
    decay double precision;
    s double precision;
    p double precision;
    trust double precision := 1;
    total double precision := 0;
BEGIN
    IF repeats IS NOT NULL THEN
        x[5] := ln(1 + repeats[1]);
        x[6] := ln(1 + repeats[3]);
        x[7] := least(repeats[2], 1);
    END IF;
    IF bases IS NOT NULL THEN
        FOR n IN 3 .. cardinality(user_weights) LOOP
            total := total + user_weights[n] * item_weights[n];
        END LOOP;
        x[8] := total;
        x[9] := user_weights[1] * item_weights[1] + user_weights[2] * item_weights[2] - bases;
    END IF;
    IF skips IS NOT NULL THEN
        IF fit.slopes[11] <> 0 THEN
            x[11] := ln(1 + 1000 / ln(2::float8) * greatest(0, ln(
                (greatest(skips[7] + positives[7], 0) + 0.01)
                / (greatest(skips[5] + positives[5], 0) * streamer_data.left_after(age_us, 777600) + 0.01)
            )));
        END IF;
        IF positives[7] < 2.5 THEN
            trust := least(20 * odds * greatest(skips[7], 0) / greatest(positives[7], 1), 1);
        END IF;
        -- For all time, at the slow half-life, and at the fast one.
        FOR n IN 10 .. 16 BY 3 LOOP
            decay := streamer_data.left_after(age_us, (streamer_data.half_lives_s())[z]);
            s := greatest(skips[z] * decay, 0);
            p := greatest(positives[z] * decay, 0) * trust;
            odds := (p * (1 + odds) + strength * odds) / (s * (1 + odds) + strength);
            x[greatest(n, 12)] := ln(odds / overall_odds);
            IF n = 10 THEN
                z := fit.slow;
                strength := fit.strength;
            ELSE
                x[n + 1] := ln(1 + p);
                x[n + 2] := ln(1 + p + s);
                z := fit.fast;
            END IF;
        END LOOP;
    END IF;
    total := fit.intercept + ln(odds) + x[1] + x[10];
    FOREACH n IN ARRAY fit.used LOOP
        x[n] := least(greatest(x[n], fit.lows[n]), fit.highs[n]);
        total := total + fit.slopes[n] * x[n];
    END LOOP;
    FOR n IN 1 .. cardinality(fit.products) LOOP
        total := total + fit.products[n] * x[fit.firsts[n]] * x[fit.seconds[n]];
    END LOOP;
    RETURN streamer_data.expit(total);
END $$;
