-- The rankings from which a list model fills a list.

-- A user's newest distinct likes, the newest first, with weights that are 1 on average. The first
-- `unfitted` of them came after the given like.
CREATE OR REPLACE FUNCTION streamer_data.newest_likes(
    user_id text, last_time_us bigint, last_item_id text,
    OUT item_ids text[], OUT weights double precision[], OUT unfitted integer
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    entry record;
    is_fitted boolean := false;
    seen text[] COLLATE "C" := '{}';
    place integer;
    total double precision := 0;
BEGIN
    unfitted := 0;
    FOR entry IN
        SELECT position, unnest(l.item_ids[cardinality(l.item_ids) - timed + 1:]) AS item,
               unnest(times_us) AS time_us, unnest(l.weights) AS weight, generate_series(1, timed)
        FROM (
            SELECT *, cardinality(times_us) AS timed FROM streamer_data.likes l
            WHERE l.user_id = $1 COLLATE "C" AND position IS NOT NULL
            ORDER BY times_us[cardinality(times_us)] DESC, position DESC LIMIT 32
        ) AS l
        ORDER BY time_us DESC, position DESC, generate_series DESC LIMIT 64
    LOOP
        is_fitted := is_fitted OR entry.time_us < last_time_us
            OR entry.time_us = last_time_us AND entry.item = last_item_id;
        CONTINUE WHEN entry.weight <= 0;
        place := array_position(seen, entry.item);
        IF place IS NULL THEN
            EXIT WHEN cardinality(seen) = 8;
            seen := seen || entry.item;
            place := cardinality(seen);
            unfitted := unfitted + (is_fitted IS NOT TRUE)::integer;
        END IF;
        total := total - coalesce(weights[place], 0);
        weights[place] := greatest(weights[place], sqrt(entry.weight));
        total := total + weights[place];
    END LOOP;
    FOR n IN 1 .. cardinality(seen) LOOP
        weights[n] := weights[n] * cardinality(seen) / total;
    END LOOP;
    item_ids := seen;
END $$;

-- The sum of some items' lists, and of one more. An item counts for its weight over its place.
-- With `repeats`, an item follows itself as well as its best neighbour does. A short `among`
-- spares sorting the other items.
CREATE OR REPLACE FUNCTION streamer_data.following(
    fits int4multirange, score_row integer, seeds text[], weights double precision[], repeats boolean,
    other streamer_data.ranking, other_weight double precision, among text[] DEFAULT NULL
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    SELECT array_agg(item), array_agg(score) INTO other FROM (
        SELECT item, sum(score) FROM (
            SELECT unnest(CASE WHEN repeats THEN s.id || l.item_ids ELSE l.item_ids END),
                   coalesce(weight, 1) / place * unnest(CASE WHEN repeats
                       THEN ARRAY(SELECT max(x) FROM unnest(l.own) x UNION ALL SELECT unnest(l.own))
                       ELSE l.own END)
            FROM unnest(seeds, weights) WITH ORDINALITY s (id, weight, place), LATERAL (
                SELECT item_ids, scores[score_row:score_row] AS own
                FROM streamer_data.item_list(fits, s.id) WHERE item_ids <> '{}' OFFSET 0
            ) AS l
            UNION ALL SELECT unnest(other.item_ids), other_weight * unnest(other.scores)
        ) AS entries (item, score)
        WHERE among IS NULL OR cardinality(among) > 1000 OR item IN (SELECT unnest(among))
        GROUP BY item ORDER BY 2 DESC, item
    ) AS summed (item, score);
    RETURN other;
END $$;

-- The head of a list of popular items, with the positives since its fit added for the hottest items.
CREATE OR REPLACE FUNCTION streamer_data.rising(
    fits int4multirange, model text, listed streamer_data.ranking
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    place integer := array_position(streamer_data.list_models(), model);
BEGIN
    SELECT array_agg(item), array_agg(score) INTO listed FROM (
        SELECT item, max(score) FROM (
            SELECT unnest(listed.item_ids[:50]), unnest(listed.scores[:50])
            UNION ALL
            SELECT id, (
                SELECT c.positives FROM streamer_data.model_item_counts c WHERE c.item_id = id
            ) + coalesce((
                SELECT l.popularity[place] - l.positives FROM streamer_data.item_list(fits, id) l
            ), 0)
            FROM unnest(streamer_data.hottest_items(10) COLLATE "C") id
        ) AS entries (item, score)
        WHERE score >= coalesce(listed.scores[50], 0) GROUP BY item ORDER BY 2 DESC, item
    ) AS merged (item, score);
    RETURN listed;
END $$;

-- The hottest item that passes, if its positives since the fit from nothing, which made most lists,
-- outweigh all that this fit saw of it lately. It takes five, which is more than one user can add.
CREATE OR REPLACE FUNCTION streamer_data.risen_item(fits int4multirange, f streamer_data.item_filters)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    risen text[];
BEGIN
    SELECT array_agg(id) INTO risen FROM unnest(streamer_data.hottest_items(3) COLLATE "C") id
    WHERE (SELECT c.positives FROM streamer_data.model_item_counts c WHERE c.item_id = id) >= coalesce((
        SELECT l.positives + greatest(l.popularity[2], 5) FROM streamer_data.item_lists l
        WHERE l.item_id = id AND l.fit_id = lower(fits)
    ), 5);
    IF risen IS NULL THEN
        RETURN '{}';
    END IF;
    RETURN streamer_data.passing_items(risen, 1, f);
END $$;

-- These items by their score under `popular` or `recent`. Those that the fit does not know come last.
CREATE OR REPLACE FUNCTION streamer_data.by_popularity(
    fits int4multirange, model text, item_ids text[]
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE SET work_mem = '64MB' AS $$
DECLARE
    place integer := array_position(streamer_data.list_models(), model);
    ranked streamer_data.ranking;
BEGIN
    SELECT array_agg(item), array_agg(coalesce(score, 0)) INTO ranked FROM (
        SELECT item, (SELECT l.popularity[place] FROM streamer_data.item_list(fits, item) l) AS score
        FROM (SELECT DISTINCT unnest($3) COLLATE "C") AS given (item)
        WHERE item IS NOT NULL ORDER BY 2 DESC NULLS LAST, item
    ) AS sorted;
    RETURN ranked;
END $$;

-- The products whose titles are most like this one's. One of another category counts for a fifth.
CREATE OR REPLACE FUNCTION streamer_data.by_title(product_id text, most bigint)
RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    own_category text COLLATE "C";
    ranked streamer_data.ranking;
BEGIN
    SELECT category INTO own_category FROM streamer_data.catalogue WHERE id = product_id COLLATE "C";
    IF found THEN
        SELECT array_agg(id), array_agg(score) INTO ranked FROM (
            SELECT t.id, t.similarity / CASE WHEN own_category <> (
                SELECT category FROM streamer_data.catalogue c WHERE c.id = t.id COLLATE "C"
            ) THEN 5 ELSE 1 END AS score
            FROM streamer_data.similar_titles(product_id, least(most, 1000)::integer) t
            ORDER BY 2 DESC, t.id COLLATE "C"
        ) AS sorted;
    END IF;
    RETURN ranked;
END $$;

-- Adds what passes of `ranked` to a list, up to `k` items. The new scores are scaled down where that
-- is needed to keep them below the last one, or at most 1.
CREATE OR REPLACE FUNCTION streamer_data.filled(
    list streamer_data.ranking, ranked streamer_data.ranking, k bigint, f streamer_data.item_filters
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    size integer := cardinality(list.item_ids);
    scale double precision;
BEGIN
    IF ranked.item_ids IS NULL THEN
        RETURN list;
    END IF;
    f.barred := f.barred || list.item_ids;
    ranked := streamer_data.passing(ranked, k - size, f);
    scale := least(1, coalesce(0.5 * list.scores[size], 1) / nullif(ranked.scores[1], 0));
    FOR n IN 1 .. coalesce(cardinality(ranked.scores), 0) LOOP
        list.scores[size + n] := coalesce(scale * ranked.scores[n], 0);
    END LOOP;
    list.item_ids := list.item_ids || ranked.item_ids;
    RETURN list;
END $$;

-- Fills a list with popular items, and then with any.
CREATE OR REPLACE FUNCTION streamer_data.filled_by_popularity(
    list streamer_data.ranking, fits int4multirange, model text, k bigint, f streamer_data.item_filters
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    listed streamer_data.ranking;
    pool text[];
BEGIN
    IF (cardinality(f.among) <= 100) IS NOT TRUE THEN
        listed := streamer_data.common_list(fits, model, f.category);
        IF f.category IS NULL AND f.among IS NULL THEN
            list := streamer_data.filled(list, streamer_data.rising(fits, model, listed), k, f);
        END IF;
        IF cardinality(list.item_ids) < k THEN
            list := streamer_data.filled(list, listed, k, f);
        END IF;
    END IF;
    IF cardinality(list.item_ids) < k THEN
        pool := coalesce(f.among, streamer_data.any_items(f.category, streamer_data.enough_for(k, f)));
        f.among := NULL;
        list := streamer_data.filled(list, streamer_data.by_popularity(fits, model, pool), k, f);
    END IF;
    RETURN list;
END $$;
