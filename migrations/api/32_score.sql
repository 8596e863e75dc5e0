-- score(u, y) is the serving model's probability, and `smoothed` on the live counts for a user or
-- item that its fit has not seen. The formulas are in 31_formulas.sql.

CREATE OR REPLACE FUNCTION streamer_data.smoothed_score(
    user_id text, item_id text, user_strength double precision, item_strength double precision
) RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    overall double precision;
    t record;
    u record;
    i record;
BEGIN
    SELECT events, positives INTO t FROM streamer_data.totals;
    SELECT events, positives INTO u FROM streamer_data.user_counts c WHERE c.user_id = $1 COLLATE "C";
    SELECT events, positives INTO i FROM streamer_data.item_counts c WHERE c.item_id = $2 COLLATE "C";
    overall := streamer_data.overall_rate(t.events, t.positives);
    RETURN streamer_data.smoothed(
        streamer_data.lift(u.events, u.positives, user_strength, overall),
        streamer_data.lift(i.events, i.positives, item_strength, overall),
        overall
    );
END $$;

CREATE OR REPLACE FUNCTION streamer_data.fitted_score(
    user_id text, item_id text, fit_id integer, logistic boolean
) RETURNS double precision LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN streamer_data.fitted(
        (SELECT weights FROM streamer_data.user_weights w
         WHERE w.fit_id = $3 AND w.user_id = $1 COLLATE "C"),
        (SELECT weights FROM streamer_data.item_weights w
         WHERE w.fit_id = $3 AND w.item_id = $2 COLLATE "C"),
        logistic
    );
END $$;

CREATE OR REPLACE FUNCTION streamer.score(user_id text, item_id text)
RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s record;
BEGIN
    SELECT fit_id, model, user_strength, item_strength INTO s FROM streamer_data.serving;
    RETURN coalesce(
        streamer_data.fitted_score($1, $2, s.fit_id, s.model = 'factors'),
        streamer_data.smoothed_score($1, $2, s.user_strength, s.item_strength)
    );
END $$;

COMMENT ON FUNCTION streamer.score IS
    'The chance of a positive, from the serving model; `smoothed` for ids that it has not seen. '
    'NULL with no events at all.';

CREATE OR REPLACE FUNCTION streamer.plsa_score(user_id text, item_id text)
RETURNS double precision LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s record;
BEGIN
    SELECT plsa_fit_id, user_strength, item_strength INTO s FROM streamer_data.serving;
    RETURN CASE WHEN s.plsa_fit_id IS NOT NULL THEN coalesce(
        streamer_data.fitted_score($1, $2, s.plsa_fit_id, false),
        streamer_data.smoothed_score($1, $2, s.user_strength, s.item_strength)
    ) END;
END $$;

COMMENT ON FUNCTION streamer.plsa_score IS
    'The chance of a positive, from the latest pLSA fit, whichever model serves; `smoothed` for '
    'ids that it has not seen. NULL before the first fit.';
