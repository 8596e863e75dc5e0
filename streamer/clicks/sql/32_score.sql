-- score(u, y) is the serving model's probability. A model of weights leaves a user or item that its
-- fit has not seen to `smoothed` on the live counts. The formulas are in 31_*.sql.
--
-- Each transaction prepares every expression that it reaches, and that is most of a single call's
-- time. So the statements are small, and those not needed are never reached.

-- The score from the stored weights of `model`, or from the serving model if that is NULL.
CREATE OR REPLACE FUNCTION streamer_data.model_score(
    user_id text, item_id text, context jsonb, model text
) RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    m record;
    user_vector real[];
    item_vector real[];
    bases double precision;
    overall double precision;
    clock_us bigint;
    user_lift double precision;
    item_lift double precision;
    user_events bigint;
    recent bytea;
    skips double precision[];
    positives double precision[];
    decayed_us bigint;
BEGIN
    SELECT ARRAY[s.weights_fit_id, s.patch_id] AS fits, s.logistic, s.live, s.user_strength, s.item_strength
    INTO m FROM streamer_data.serving s;
    IF model IS NOT NULL THEN
        SELECT ARRAY[f.weights_fit_id, f.patch_id] AS fits, f.logistic, f.live, m.user_strength, m.item_strength
        INTO m FROM streamer_data.fits f WHERE f.model = $4;
        IF NOT found THEN
            RETURN NULL;
        END IF;
    END IF;

    IF m.fits[1] IS NOT NULL THEN
        SELECT w.weights, w.base INTO user_vector, bases FROM streamer_data.user_weights w
        WHERE w.fit_id = ANY (m.fits) AND w.user_id = $1 COLLATE "C" ORDER BY w.fit_id DESC LIMIT 1;
        IF found THEN
            SELECT w.weights, w.base + bases INTO item_vector, bases FROM streamer_data.item_weights w
            WHERE w.fit_id = ANY (m.fits) AND w.item_id = $2 COLLATE "C" ORDER BY w.fit_id DESC LIMIT 1;
        END IF;
    END IF;
    IF item_vector IS NULL OR (m.live).slow IS NOT NULL THEN
        SELECT streamer_data.overall_rate(t.events, t.positives), t.clock_us INTO overall, clock_us
        FROM streamer_data.model_totals t;
        SELECT streamer_data.lift(c.events, c.positives, m.user_strength, overall), c.events, c.recent
        INTO user_lift, user_events, recent
        FROM streamer_data.user_counts c WHERE c.user_id = $1 COLLATE "C";
        IF (m.live).slow IS NOT NULL THEN
            SELECT c.decayed_skips, c.decayed_positives, c.decayed_us INTO skips, positives, decayed_us
            FROM streamer_data.item_counts c WHERE c.item_id = $2 COLLATE "C";
            RETURN streamer_data.live_score(
                m.live, streamer_data.shared_features(user_lift, user_events, recent, clock_us, context),
                overall / (1 - overall), m.item_strength, skips, positives, clock_us - decayed_us,
                streamer_data.repeats(recent, $2, clock_us), user_vector, item_vector, bases
            );
        END IF;
        SELECT streamer_data.lift(c.events, c.positives, m.item_strength, overall) INTO item_lift
        FROM streamer_data.model_item_counts c WHERE c.item_id = $2 COLLATE "C";
    END IF;
    RETURN streamer_data.served_score(
        user_vector, item_vector, m.logistic, user_lift, item_lift, overall
    );
END $$;

CREATE OR REPLACE FUNCTION streamer.score(user_id text, item_id text)
RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN streamer_data.model_score($1, $2, NULL::jsonb, NULL::text);
END $$;

COMMENT ON FUNCTION streamer.score(text, text) IS
    'The chance of a positive, from the serving model, in the average context. `plsa` and `factors` '
    'leave ids that they have not seen to `smoothed`. NULL with no events at all.';

CREATE OR REPLACE FUNCTION streamer_data.checked_context(caller text, context jsonb)
RETURNS jsonb LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF jsonb_typeof(context) NOT IN ('object', 'null') THEN
        RAISE '%: context is a JSON %, and must be an object such as {"slot": 1}',
            caller, jsonb_typeof(context) USING ERRCODE = '22023';
    END IF;
    RETURN nullif(context, 'null');
END $$;

CREATE OR REPLACE FUNCTION streamer.score(user_id text, item_id text, context jsonb)
RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN streamer_data.model_score($1, $2, streamer_data.checked_context('score', $3), NULL::text);
END $$;

COMMENT ON FUNCTION streamer.score(text, text, jsonb) IS
    'The same in a context, such as `{"slot": 2}`, which only `live` takes into account. A field '
    'that is left out, or a value that the last full fit did not see, counts as the average.';

CREATE OR REPLACE FUNCTION streamer.plsa_score(user_id text, item_id text)
RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN streamer_data.model_score($1, $2, NULL::jsonb, 'plsa'::text);
END $$;

COMMENT ON FUNCTION streamer.plsa_score IS
    'The chance of a positive, from the latest pLSA fit, whichever model serves and even if that '
    'fit is held back; `smoothed` for ids that it has not seen. NULL before the first fit.';
