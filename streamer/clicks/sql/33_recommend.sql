-- recommend(u, k) is the k items with the highest score(u, y), less those that u has liked.
--
-- On a large catalogue it scores only the head of the worker's shortlists: `depth` items for each
-- ten asked for. It scores every item where there is no shortlist, or too little of it is left.

-- Planning would take longer than running, and no plan here depends on the arguments.
CREATE OR REPLACE FUNCTION streamer.recommend(
    user_id text, k integer DEFAULT 10, among text[] DEFAULT NULL
) RETURNS TABLE (item_id text, score double precision) LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    liked text[] COLLATE "C";
    candidates text[] COLLATE "C";
BEGIN
    IF k < 0 THEN
        RAISE 'recommend: k is %, and must not be negative', k USING ERRCODE = '22023';
    END IF;
    liked := ARRAY(
        SELECT unnest(l.item_ids) FROM streamer_data.likes l WHERE l.user_id = $1 COLLATE "C"
    );

    IF among IS NOT NULL THEN
        candidates := ARRAY(
            SELECT DISTINCT id FROM unnest(among COLLATE "C") id
            WHERE id IS NOT NULL AND id NOT IN (SELECT unnest(liked))
        );
    ELSE
        candidates := coalesce(streamer_data.click_candidates($1, k, liked, NULL), ARRAY(
            SELECT c.item_id FROM streamer_data.item_counts c
            WHERE c.item_id NOT IN (SELECT unnest(liked))
        ));
    END IF;

    RETURN QUERY
    SELECT s.item_id COLLATE "default", s.score
    FROM streamer_data.click_scores($1, candidates, NULL, NULL) s
    ORDER BY 2 DESC, s.item_id COLLATE "C" LIMIT k;
END $$;

COMMENT ON FUNCTION streamer.recommend IS
    'The `k` items with the highest `score`, best first, without those that the user has already '
    'liked. `among` limits it to eligible items, which may be new ones.';
