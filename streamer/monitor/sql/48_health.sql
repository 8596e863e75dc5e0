-- The one definition of health, for `status`, the dashboard, /healthz and the metrics.
--
-- Streamer is unhealthy when a check is `failing`: records wait or are being turned away, or a
-- process ended without being asked to. Having nothing to do, or nothing running, is no failure.
-- Each check lists its possible findings, gravest first, and gives the first that holds.

-- A function keeps its plan and can turn JIT off. Planning the checks takes longer than running
-- them, and on tables with no statistics yet PostgreSQL would spend seconds compiling them.
CREATE OR REPLACE FUNCTION streamer_data.run_checks()
RETURNS TABLE (name text, state text, message text) LANGUAGE plpgsql STABLE ROWS 8
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT * FROM streamer_data.process_checks
    UNION ALL SELECT 'topics', * FROM streamer_data.topic_check
    UNION ALL SELECT 'lag', * FROM streamer_data.lag_check
    UNION ALL SELECT 'counting', * FROM streamer_data.counting_check
    UNION ALL SELECT 'rejects', * FROM streamer_data.reject_check
    UNION ALL SELECT 'model', * FROM streamer_data.model_check
    UNION ALL SELECT 'categories', * FROM streamer_data.category_check
    UNION ALL SELECT 'offers', * FROM streamer_data.offer_check;
END $$;

CREATE OR REPLACE VIEW streamer.health AS SELECT * FROM streamer_data.run_checks();

COMMENT ON VIEW streamer.health IS
    'The checks behind `streamer status` and `/healthz`. Streamer is healthy when none is failing.';
COMMENT ON COLUMN streamer.health.name IS
    '`consumer`, `topics`, `lag`, `counting`, `rejects`, `worker`, `model`, `categories` or `offers`.';
COMMENT ON COLUMN streamer.health.state IS '`ok`, `warning` or `failing`.';
COMMENT ON COLUMN streamer.health.message IS 'What was found, and what to do about it.';
