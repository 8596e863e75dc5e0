-- Each source fills the places that those before it have left open.
CREATE OR REPLACE FUNCTION streamer_data.similar(item_id text, k integer, category text)
RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    wanted bigint := coalesce(k, 2147483647);
    fits int4multirange := (SELECT s.fits FROM streamer_data.list_serving s);
    f streamer_data.item_filters :=
        ROW(ARRAY[item_id], NULL, nullif(trim(category), ''), NULL, NULL, NULL);
    list streamer_data.ranking := ROW('{}', '{}');
    neighbours streamer_data.ranking;
BEGIN
    IF k < 0 THEN
        RAISE 'similar_items: k is %, and must not be negative', k USING ERRCODE = '22023';
    END IF;
    neighbours := streamer_data.following(fits, 1, ARRAY[item_id], NULL, false, NULL, NULL);
    list := streamer_data.filled(list, neighbours, wanted, f);
    IF cardinality(list.item_ids) BETWEEN 1 AND wanted - 1 AND f.category IS NULL THEN
        list := streamer_data.filled(list, streamer_data.following(
            fits, 1, neighbours.item_ids[:5], NULL, false, NULL, NULL
        ), wanted, f);
    END IF;
    IF cardinality(list.item_ids) < wanted AND neighbours.item_ids IS NULL THEN
        list := streamer_data.filled(list, streamer_data.by_title(item_id, 10 + 2 * wanted), wanted, f);
    END IF;
    IF cardinality(list.item_ids) < wanted THEN
        -- An item that is neither a product nor has neighbours is like nothing.
        SELECT coalesce(f.category, c.category) INTO category
        FROM streamer_data.catalogue c WHERE c.id = item_id COLLATE "C";
        f.category := CASE WHEN found THEN category
                           WHEN neighbours.item_ids IS NOT NULL THEN f.category END;
        IF f.category IS NOT NULL THEN
            list := streamer_data.filled_by_popularity(list, fits, 'popular', wanted, f);
        END IF;
    END IF;
    RETURN list;
END $$;

-- PL/pgSQL does not allow an argument and a result of one name.
CREATE OR REPLACE FUNCTION streamer.similar_items(
    item_id text, k integer DEFAULT 10, category text DEFAULT NULL
) RETURNS TABLE (item_id text, score double precision) LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT unnest(s.item_ids) COLLATE "default", unnest(s.scores)
    FROM streamer_data.similar($1, $2, $3) s
$$;

COMMENT ON FUNCTION streamer.similar_items IS
    'The `k` items most like this one, best first: those that the same users liked. For a product '
    'with no such items, its title and category stand in. `category` includes its subcategories. '
    'Deleted, unavailable and expired products are left out.';
