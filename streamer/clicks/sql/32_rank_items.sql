-- Scores for many items of one user. The formulas are in 31_*.sql.

-- A draw from what is not yet known of an item's chance: normal in log-odds, and the narrower the
-- more events there are behind it. `explore` scales its variance.
CREATE OR REPLACE FUNCTION streamer_data.explored(
    chance double precision, events double precision, explore double precision
) RETURNS double precision LANGUAGE sql VOLATILE
RETURN streamer_data.expit(
    ln(float8larger(chance, 1e-12) / float8larger(1 - chance, 1e-12))
    + sqrt(explore / (1 + events * chance * (1 - chance)))
        * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())
);

CREATE OR REPLACE VIEW streamer_data.usable_fits AS
SELECT * FROM streamer_data.fits WHERE model NOT IN (SELECT model FROM streamer_data.held_back_models);

-- The names that `model` may have.
CREATE OR REPLACE FUNCTION streamer_data.click_models()
RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT unnest('{smoothed,plsa,factors,live}'::text[])
    UNION SELECT model FROM streamer_data.fits WHERE model IS NOT NULL ORDER BY 1
);

-- `evidence` is how many events stand behind an item's score. `model` is NULL for the serving one.
-- The items are not checked for repeats.
CREATE OR REPLACE FUNCTION streamer_data.click_scores(
    user_id text, item_ids text[], context jsonb, model text
) RETURNS TABLE (item_id text, score double precision, evidence double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    m record;
    live streamer_data.live_fit;
    user_vector real[];
    user_base double precision;
    user_lift double precision;
    user_events bigint;
    recent bytea;
    shared double precision[];
BEGIN
    SELECT ARRAY[s.weights_fit_id, s.patch_id] AS fits, s.logistic, s.live, s.user_strength,
           s.item_strength, streamer_data.overall_rate(t.events, t.positives) AS overall, t.clock_us
    INTO m FROM streamer_data.serving s, streamer_data.model_totals t;
    live := m.live;
    IF model IS NOT NULL THEN
        SELECT ARRAY[f.weights_fit_id, f.patch_id], f.logistic INTO m.fits, m.logistic
        FROM streamer_data.usable_fits f WHERE f.model = $4;
        live := (SELECT f.live FROM streamer_data.usable_fits f WHERE f.model = $4);
    END IF;
    SELECT w.weights, w.base INTO user_vector, user_base FROM streamer_data.user_weights w
    WHERE w.fit_id = ANY (m.fits) AND w.user_id = $1 COLLATE "C" ORDER BY w.fit_id DESC LIMIT 1;
    SELECT streamer_data.lift(c.events, c.positives, m.user_strength, m.overall), c.events, c.recent || ''
    INTO user_lift, user_events, recent
    FROM streamer_data.user_counts c WHERE c.user_id = $1 COLLATE "C";

    IF live.slow IS NULL THEN
        RETURN QUERY
        SELECT id, streamer_data.served_score(
            user_vector, w.weights, m.logistic, user_lift,
            streamer_data.lift(c.events, c.positives, m.item_strength, m.overall), m.overall
        ), m.item_strength + greatest(c.events, c.positives, 0)
        FROM unnest(item_ids) id
        LEFT JOIN LATERAL (
            SELECT * FROM streamer_data.model_item_counts c WHERE c.item_id = id COLLATE "C" LIMIT 1
        ) c ON true
        LEFT JOIN LATERAL (
            SELECT w.weights FROM streamer_data.item_weights w
            WHERE user_vector IS NOT NULL AND w.fit_id = ANY (m.fits) AND w.item_id = id COLLATE "C"
            ORDER BY w.fit_id DESC LIMIT 1
        ) w ON true;
        RETURN;
    END IF;

    shared := streamer_data.shared_features(user_lift, user_events, recent, m.clock_us, context);
    RETURN QUERY
    SELECT id, streamer_data.live_score(
        live, shared, m.overall / (1 - m.overall), m.item_strength, c.decayed_skips,
        c.decayed_positives, m.clock_us - c.decayed_us,
        CASE WHEN position(streamer_data.item_key(id) IN recent) > 0
             THEN streamer_data.repeats(recent, id, m.clock_us) END,
        user_vector, w.weights, user_base + w.base
    ), m.item_strength + greatest(c.decayed_skips[7] + c.decayed_positives[7], 0)
    FROM unnest(item_ids) id LEFT JOIN LATERAL (
        SELECT c.decayed_skips, c.decayed_positives, c.decayed_us FROM streamer_data.item_counts c
        WHERE c.item_id = id COLLATE "C" LIMIT 1
    ) c ON true
    LEFT JOIN LATERAL (
        SELECT w.weights, w.base FROM streamer_data.item_weights w
        WHERE user_vector IS NOT NULL AND w.fit_id = ANY (m.fits) AND w.item_id = id COLLATE "C"
        ORDER BY w.fit_id DESC LIMIT 1
    ) w ON true;
END $$;

-- It is declared stable, although it draws random numbers, so that a call sees one snapshot.
CREATE OR REPLACE FUNCTION streamer.rank_items(
    user_id text, items text[], context jsonb DEFAULT NULL, explore double precision DEFAULT 0,
    model text DEFAULT NULL
) RETURNS TABLE (item_id text, score double precision) LANGUAGE plpgsql STABLE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    IF explore NOT BETWEEN 0 AND 1 THEN
        RAISE 'rank_items: explore is %, and must be from 0 to 1', explore USING ERRCODE = '22023';
    ELSIF model IS NOT NULL AND model <> ALL (streamer_data.click_models()) THEN
        RAISE 'rank_items: there is no model `%`: choose from %',
            model, array_to_string(streamer_data.click_models(), ', ') USING ERRCODE = '22023';
    END IF;
    RETURN QUERY
    SELECT s.item_id COLLATE "default",
           CASE WHEN explore > 0 THEN streamer_data.explored(s.score, s.evidence, explore)
                ELSE s.score END
    FROM streamer_data.click_scores(
        $1, ARRAY(SELECT DISTINCT id COLLATE "C" FROM unnest(items) id WHERE id IS NOT NULL),
        streamer_data.checked_context('rank_items', context), model
    ) s
    ORDER BY 2 DESC, s.item_id COLLATE "C";
END $$;

COMMENT ON FUNCTION streamer.rank_items IS
    'Every distinct item given, known or not, by the chance of a click, best first. With no '
    '`context`, items are compared as if in the same slot. With `explore` (up to 1), each score is '
    'drawn from that item''s uncertainty. `model` names a click model in place of the serving one; '
    '`smoothed` stands in while it is held back or has no fit.';
