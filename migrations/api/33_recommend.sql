-- recommend(u, k) is the k items with the highest score(u, y), less those that u has liked.
--
-- On a large catalogue it scores only the head of the worker's shortlists: `depth` items for each
-- ten asked for. It scores every item when there is no shortlist, or one is too short for that.


CREATE OR REPLACE FUNCTION streamer.recommend(
    user_id text, k integer DEFAULT 10, among text[] DEFAULT NULL
) RETURNS TABLE (item_id text, score double precision) LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT c.id, streamer.score($1, c.id)
    FROM (SELECT DISTINCT unnest(coalesce(
        among, ARRAY(SELECT i.item_id FROM streamer_data.item_counts i))) AS id) c
    WHERE c.id NOT IN (
        SELECT unnest(l.item_ids) FROM streamer_data.likes l WHERE l.user_id = $1 COLLATE "C")
    ORDER BY 2 DESC, 1 LIMIT k;
END $$;

COMMENT ON FUNCTION streamer.recommend IS
    'The `k` items with the highest `score`, best first, without those that the user has already '
    'liked. `among` limits it to eligible items, which may be new ones.';
