-- The projection `likes`: the items that each user has liked, rated or shown interest in, which
-- are the ledger's positives and its rows with a weight. That of a low rating is negative. Each
-- batch adds a row for each of its users and sources.

-- For a small batch. likes.py does the same for a large one.
CREATE OR REPLACE FUNCTION streamer_data.append_likes(
    source_ids integer[], user_ids text[], item_ids text[], times_us bigint[], weights real[],
    positives bigint[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO streamer_data.likes (position, source_id, user_id, item_ids, times_us, weights)
    SELECT (SELECT nextval('streamer_data.ledger_position')), source_id, user_id,
           array_agg(item_id), array_agg(time_us), array_agg(weight)
    FROM (
        SELECT * FROM (
            SELECT unnest($1) AS source_id, unnest($2) COLLATE "C" AS user_id, unnest($3) AS item_id,
                   unnest($4) AS time_us, unnest($5) AS weight, unnest($6) AS positive,
                   generate_subscripts($1, 1) AS place
        ) AS given
        WHERE weight <> 0 OR positive > 0 ORDER BY user_id, source_id, time_us, place
    ) AS liked
    GROUP BY user_id, source_id;
END $$;
