-- What may stand in a list. No plan in these files depends on the arguments, and planning would
-- take longer than running, so the public functions make every plan generic.

-- The first `wanted` of a ranking's items that are eligible now and pass the filters. An item is
-- looked up only if those before it have fallen short. OFFSET 0 keeps each look-up a single probe.
CREATE OR REPLACE FUNCTION streamer_data.passing(
    ranked streamer_data.ranking, wanted bigint, f streamer_data.item_filters
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF cardinality(f.among) > 5000 AND cardinality(ranked.item_ids) < 5000 THEN
        -- Hashing the ranking is several times as quick as hashing so many ids.
        f.among := ARRAY(
            SELECT id FROM (SELECT unnest(f.among)) AS a (id)
            WHERE (id IN (SELECT unnest(ranked.item_ids))) IS TRUE
        );
    END IF;
    SELECT array_agg(item), array_agg(score) INTO ranked FROM (
        SELECT item, score FROM (
            SELECT unnest(ranked.item_ids), unnest(ranked.scores),
                   generate_series(1, cardinality(ranked.item_ids))
        ) AS r (item, score, place)
        WHERE CASE
            WHEN f.members IS NOT NULL AND place > 15 AND item NOT IN (SELECT unnest(f.members))
                OR f.among IS NOT NULL AND (item IN (SELECT unnest(f.among))) IS NOT TRUE
                OR item IS NULL OR item IN (SELECT unnest(f.barred))
                OR streamer_data.was_shown(f.recent, item, f.shown_since_us) THEN false
            WHEN f.category IS NOT NULL THEN (
                SELECT streamer_data.in_category(
                    e.categories, f.category, (SELECT category_separator FROM streamer_data.classifier)
                ) FROM streamer_data.eligible e WHERE e.id = item
            )
            ELSE NOT EXISTS (SELECT FROM streamer_data.ineligible_items WHERE id = item OFFSET 0)
        END
        LIMIT wanted
    ) AS passed;
    RETURN ranked;
END $$;

-- The same for items that have no scores.
CREATE OR REPLACE FUNCTION streamer_data.passing_items(
    item_ids text[], wanted bigint, f streamer_data.item_filters
) RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce((streamer_data.passing(ROW(item_ids, NULL), wanted, f)).item_ids, '{}');

-- Up to `most` eligible products in no order, of a category if one is given.
CREATE OR REPLACE FUNCTION streamer_data.any_products(category text, most bigint)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF category IS NULL THEN
        RETURN ARRAY(SELECT id FROM streamer_data.eligible LIMIT most);
    END IF;
    RETURN ARRAY(SELECT id FROM streamer_data.eligible_products(category) LIMIT most);
END $$;

-- The same for a category. With none, these are items with events.
CREATE OR REPLACE FUNCTION streamer_data.any_items(category text, most bigint)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF category IS NOT NULL THEN
        RETURN streamer_data.any_products(category, most);
    END IF;
    RETURN ARRAY(
        SELECT item_id FROM streamer_data.item_counts
        WHERE NOT EXISTS (SELECT FROM streamer_data.ineligible_items WHERE id = item_id OFFSET 0)
        LIMIT most
    );
END $$;

-- So many of any items are sure to leave `k`. A user's last 128 events may have been shown.
CREATE OR REPLACE FUNCTION streamer_data.enough_for(k bigint, f streamer_data.item_filters)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 4 * k + cardinality((f).barred) + CASE WHEN (f).recent IS NULL THEN 0 ELSE 128 END;

CREATE OR REPLACE FUNCTION streamer_data.common_list(fits int4multirange, name text, category text)
RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    listed streamer_data.ranking;
BEGIN
    SELECT c.item_ids, c.scores INTO listed FROM streamer_data.common_lists c
    WHERE c.category = coalesce($3, '') COLLATE "C" AND c.name = $2 AND c.fit_id <@ fits
    ORDER BY c.fit_id DESC LIMIT 1;
    RETURN listed;
END $$;
