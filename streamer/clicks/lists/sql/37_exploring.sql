-- A random `wanted` of the items about which little is known. The fewer events one has, the likelier
-- it is. The worker lists such items, and the catalogue's last pages have the newest products.
CREATE OR REPLACE FUNCTION streamer_data.uncertain_items(
    fits int4multirange, wanted bigint, f streamer_data.item_filters
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    sampled bigint := 6 + 2 * wanted;
    pages bigint := pg_relation_size('streamer_data.products') / current_setting('block_size')::integer;
    pool text[] COLLATE "C";
BEGIN
    IF f.among IS NOT NULL THEN
        pool := ARRAY(SELECT unnest(f.among) ORDER BY random() LIMIT 200 + sampled);
    ELSE
        pool := coalesce(
            (streamer_data.common_list(fits, 'uncertain', f.category)).item_ids,
            streamer_data.any_items(f.category, 200)
        );
        pool := ARRAY(
            SELECT id FROM (SELECT unnest(pool), generate_series(1, cardinality(pool))) u (id, place)
            ORDER BY random() * (place + 10) LIMIT sampled
        ) || ARRAY(
            SELECT id FROM streamer_data.catalogue
            WHERE place >= format('(%s,0)', greatest(pages - 2, 0))::tid AND id IS NOT NULL
            ORDER BY random() LIMIT sampled
        );
    END IF;
    RETURN streamer_data.passing_items(ARRAY(
        SELECT id FROM (SELECT DISTINCT unnest(pool)) AS p (id)
        ORDER BY -ln(1 - random()) * (1 + coalesce((
            SELECT 1 + c.events + c.positives + coalesce((
                SELECT l.popularity[1] FROM streamer_data.item_list(fits, id) l
            ), 0) FROM streamer_data.item_counts c WHERE c.item_id = id
        ), 0)) ^ 2
    ), wanted, f);
END $$;
