CREATE OR REPLACE FUNCTION streamer.same_product(title text, k integer DEFAULT 3)
RETURNS TABLE (product_id text, title text, probability double precision)
LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT product_id, title, similarity FROM streamer.candidates($1, k)
$$;

COMMENT ON FUNCTION streamer.same_product IS
    'The k stored products that are likeliest to be the one that this title names, best first.';

-- The products whose titles are most like a stored product's, for `similar_items`.
CREATE OR REPLACE FUNCTION streamer_data.similar_titles(product_id text, k integer)
RETURNS TABLE (id text, similarity double precision) LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT c.product_id, c.similarity
    FROM streamer_data.products p, streamer.candidates(p.title, k + 1) c
    WHERE p.id = $1 AND c.product_id <> $1
    ORDER BY c.similarity DESC LIMIT k
$$;
