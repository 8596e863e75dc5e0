CREATE OR REPLACE FUNCTION streamer.best_category(
    title text, min_probability double precision DEFAULT 0.9
) RETURNS TABLE (category text, probability double precision)
LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT category, probability FROM streamer.classify(title, 1) WHERE probability >= min_probability
$$;

COMMENT ON FUNCTION streamer.best_category IS
    'The deepest path that is right with at least that probability, or no row if there is none.';
