CREATE OR REPLACE FUNCTION streamer.same_product(title text, k integer DEFAULT 3)
RETURNS TABLE (product_id text, title text, probability double precision)
LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT product_id, title, similarity FROM streamer.candidates($1, k)
$$;

COMMENT ON FUNCTION streamer.same_product IS
    'The k stored products that are likeliest to be the one that this title names, best first.';

