-- A list model's best `k` for a user. `recent` has a session's distinct items, the newest first.
CREATE OR REPLACE FUNCTION streamer_data.by_list_model(
    user_id text, k bigint, f streamer_data.item_filters, recent text[], repeats boolean,
    model text, fits int4multirange, has_user_lists boolean
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    -- The first row of an item's scores is for similarity.
    score_row integer := array_position(streamer_data.list_models(), model) - 1;
    list streamer_data.ranking := ROW('{}', '{}');
    own streamer_data.ranking;
    -- A long history gives way less to a new like, but as much as any to a session.
    own_weight double precision;
    last_time_us bigint;
    last_item_id text;
    seeds text[];
    weights double precision[];
    unfitted integer;
BEGIN
    IF score_row < 2 THEN
        RETURN streamer_data.filled_by_popularity(list, fits, model, k, f);
    END IF;
    -- A stored list holds nothing that its user has had, and is of no use once their likes are gone.
    IF has_user_lists AND NOT repeats AND f.barred <> '{}' THEN
        SELECT u.item_ids, u.scores, u.last_time_us, u.last_item_id,
               CASE WHEN recent <> '{}' THEN 1 ELSE least(sqrt(coalesce(u.items, 20) / 20.0::real), 3) END
        INTO own.item_ids, own.scores, last_time_us, last_item_id, own_weight
        FROM streamer_data.user_list(fits, $1) u;
    END IF;
    SELECT * INTO seeds, weights, unfitted
    FROM streamer_data.newest_likes(user_id, last_time_us, last_item_id);
    IF recent <> '{}' THEN
        unfitted := cardinality(recent) + unfitted;
        seeds := (recent || seeds)[:8];
        weights := (array_fill(1::double precision, ARRAY[cardinality(recent)]) || weights)[:8];
    END IF;

    IF f.category IS NOT NULL THEN
        f.members := coalesce((streamer_data.common_list(fits, 'recent', f.category)).item_ids, '{}');
    END IF;
    IF own.item_ids IS NOT NULL THEN
        IF unfitted > 0 THEN
            own := streamer_data.following(
                fits, score_row, seeds[:unfitted], weights[:unfitted], false,
                own, 3 * own_weight / (1 + unfitted)
            );
        END IF;
        list := streamer_data.filled(list, own, k, f);
    END IF;
    IF cardinality(list.item_ids) < k AND seeds <> '{}' THEN
        own := streamer_data.following(fits, score_row, seeds, weights, repeats, NULL, NULL, f.among);
        list := streamer_data.filled(list, own, k, f);
        IF list.item_ids = '{}' AND f.among IS NULL AND f.category IS NULL THEN
            list := streamer_data.filled(list, streamer_data.by_title(seeds[1], 2 * k), k, f);
        END IF;
    END IF;
    IF cardinality(list.item_ids) < k THEN
        f.members := NULL;
        list := streamer_data.filled_by_popularity(list, fits, 'recent', k, f);
    END IF;
    RETURN list;
END $$;
