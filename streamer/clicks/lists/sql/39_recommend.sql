CREATE OR REPLACE FUNCTION streamer.recommend(
    user_id text, k integer DEFAULT 10, among text[] DEFAULT NULL, category text DEFAULT NULL,
    exclude text[] DEFAULT NULL, recent text[] DEFAULT NULL, skip_shown interval DEFAULT NULL,
    repeats boolean DEFAULT false, explore double precision DEFAULT 0, model text DEFAULT NULL
) RETURNS TABLE (item_id text, score double precision) LANGUAGE plpgsql STABLE PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    wanted bigint := coalesce(k, 2147483647);
    s record;
    list_model text;
    click_model text;
    f streamer_data.item_filters := ROW('{}', among, nullif(trim(category), ''), NULL, NULL, NULL);
    liked text[];
    list streamer_data.ranking;
    added text[] := '{}';
BEGIN
    IF k < 0 THEN
        RAISE 'recommend: k is %, and must not be negative', k USING ERRCODE = '22023';
    ELSIF explore NOT BETWEEN 0 AND 1 THEN
        RAISE 'recommend: explore is %, and must be from 0 to 1', explore USING ERRCODE = '22023';
    ELSIF skip_shown < interval '0' THEN
        RAISE 'recommend: skip_shown is %, and must not be negative', skip_shown
            USING ERRCODE = '22023';
    END IF;
    SELECT o.model, o.fits, o.user_lists_model, o.winner, o.held_back INTO s
    FROM streamer_data.list_order o;
    IF model IS NULL THEN
        list_model := s.model;
    ELSIF model = ANY (streamer_data.list_models()) THEN
        list_model := CASE WHEN s.winner IS NULL OR s.held_back ? model THEN s.winner ELSE model END;
    ELSIF model = ANY (streamer_data.click_models() || '{clicks}') THEN
        click_model := nullif(model, 'clicks');
    ELSE
        RAISE 'recommend: there is no model `%`: choose from %', model, array_to_string(
            streamer_data.list_models() || '{clicks}' || streamer_data.click_models(), ', '
        ) USING ERRCODE = '22023';
    END IF;

    IF recent IS NOT NULL THEN
        recent := ARRAY(
            SELECT id FROM unnest(recent COLLATE "C") WITH ORDINALITY r (id, place)
            WHERE id IS NOT NULL GROUP BY id ORDER BY max(place) DESC
        );
    END IF;
    repeats := repeats IS TRUE;
    IF NOT repeats THEN
        f.barred := coalesce(recent, '{}');
        FOR liked IN SELECT l.item_ids FROM streamer_data.likes l WHERE l.user_id = $1 COLLATE "C" LOOP
            f.barred := f.barred || liked;
        END LOOP;
    END IF;
    IF skip_shown IS NOT NULL THEN
        SELECT c.recent || '', streamer_data.microseconds(date_trunc('second', now() - skip_shown))
        INTO f.recent, f.shown_since_us
        FROM streamer_data.user_counts c WHERE c.user_id = $1 COLLATE "C";
    END IF;
    IF exclude IS NOT NULL THEN
        f.barred := f.barred || ARRAY(SELECT id FROM unnest(exclude) id WHERE id IS NOT NULL);
    END IF;

    IF list_model IS NULL THEN
        list := streamer_data.by_click_model(user_id, wanted, f, click_model, s.fits);
    ELSE
        list := streamer_data.by_list_model(
            user_id, wanted, f, recent, repeats, list_model, s.fits,
            list_model = s.user_lists_model
        );
    END IF;

    -- An item that has risen since the fit and uncertain items take the last places. Products with
    -- no events take those still open.
    f.barred := f.barred || list.item_ids;
    IF list_model IS NOT NULL AND wanted >= 5 THEN
        added := streamer_data.risen_item(s.fits, f);
    END IF;
    IF explore > 0 THEN
        f.barred := f.barred || added;
        added := (added || streamer_data.uncertain_items(
            s.fits, floor(least(wanted, 1000) * explore + random())::bigint, f
        ))[:wanted];
    END IF;
    IF added <> '{}' THEN
        list.item_ids := list.item_ids[:wanted - cardinality(added)];
        list.scores := list.scores[:wanted - cardinality(added)];
    END IF;
    wanted := wanted - coalesce(cardinality(list.item_ids), 0) - cardinality(added);
    IF wanted > 0 AND among IS NULL THEN
        f.barred := f.barred || added;
        added := added || streamer_data.passing_items(
            streamer_data.any_products(f.category, streamer_data.enough_for(wanted, f)), wanted, f
        );
    END IF;
    IF added <> '{}' AND list_model IS NULL THEN
        SELECT array_agg(id), array_agg(chance) INTO list FROM (
            SELECT unnest(list.item_ids), unnest(list.scores)
            UNION ALL SELECT c.item_id, c.score
            FROM streamer_data.click_scores(user_id, added, NULL, click_model) c
            ORDER BY 2 DESC, 1
        ) AS merged (id, chance);
    ELSIF added <> '{}' THEN
        list.item_ids := list.item_ids || added;
        list.scores := list.scores || array_fill(0::double precision, ARRAY[cardinality(added)]);
    END IF;
    RETURN QUERY SELECT unnest(list.item_ids) COLLATE "default", unnest(list.scores);
END $$;

COMMENT ON FUNCTION streamer.recommend IS
    'The best `k` items for a user, best first, in the order that `serving_model` names. Deleted, '
    'unavailable and expired products are left out, and unless `repeats`, so is what the user has '
    'liked, rated or shown interest in. `among` limits it to those items, and `category` to a '
    'category with its subcategories. `exclude` leaves items out, and `skip_shown` those that the '
    'user was shown within that time. `recent` is a session''s items, newest last, and works with a '
    'NULL user. `explore` is the share of places for items with few or no events. `model` names a '
    'list model or a click model in place of the serving one.';
