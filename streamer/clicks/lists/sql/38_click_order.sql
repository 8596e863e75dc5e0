-- The order by the chance of a click. On a large catalogue it scores only the head of the worker's
-- shortlists: `depth` items for each ten asked for.

-- What passes of a shortlist, up to its depth. NULL if there is no such list.
CREATE OR REPLACE FUNCTION streamer_data.shortlisted(
    fit_id integer, cohort integer, k bigint, f streamer_data.item_filters
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    depth integer;
    item_ids text[];
BEGIN
    SELECT s.depth, s.item_ids INTO depth, item_ids
    FROM streamer_data.shortlists s WHERE s.fit_id = $1 AND s.segment = $2;
    RETURN CASE WHEN found THEN streamer_data.passing_items(item_ids, depth * ((k + 9) / 10), f) END;
END $$;

-- The items worth scoring for a user's best `k`. NULL where that is every item: there is no
-- shortlist, or too little of it is left.
CREATE OR REPLACE FUNCTION streamer_data.click_candidates(
    user_id text, k bigint, f streamer_data.item_filters, model text, list_fit_id integer
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    m record;
    cohort integer;
    members text[];
    -- What is new or rising since the shortlists were made.
    others text[] := streamer_data.hottest_items(20);
    head text[];
BEGIN
    IF f.among IS NOT NULL THEN
        others := ARRAY(SELECT unnest(others) INTERSECT SELECT unnest(f.among)) || f.among[:100];
    ELSIF f.category IS NOT NULL AND list_fit_id IS NOT NULL THEN
        -- A category's popular items stand for it, which spares a look-up of each shortlisted item.
        members := coalesce((streamer_data.common_list(list_fit_id, 'recent', f.category)).item_ids, '{}');
        f.category := NULL;
        others := others || streamer_data.passing_items(members, 2 * k, f);
        f.among := members;
    END IF;
    SELECT s.fit_id AS fit, s.weights_fit_id AS weights, (s.live).slow IS NOT NULL AS is_live
    INTO m FROM streamer_data.serving s;
    IF model IS NOT NULL THEN
        SELECT u.id AS fit, u.weights_fit_id AS weights, (u.live).slow IS NOT NULL AS is_live
        INTO m FROM streamer_data.usable_fits u WHERE u.model = $4;
    END IF;
    SELECT w.segment INTO cohort FROM streamer_data.user_weights w
    WHERE w.fit_id = m.weights AND w.user_id = $1 COLLATE "C";
    head := CASE WHEN m.is_live THEN streamer_data.shortlisted(m.fit, 0, k, f)
                 WHEN cohort IS NULL THEN streamer_data.shortlisted(0, 0, k, f)
                 ELSE streamer_data.shortlisted(m.fit, cohort, k, f) END;
    IF head IS NULL OR members IS NULL AND cardinality(head) < 2 * k THEN
        RETURN NULL;
    ELSIF cohort IS NOT NULL THEN
        others := others || CASE WHEN m.is_live THEN streamer_data.shortlisted(m.weights, cohort, k, f)
                                 ELSE streamer_data.shortlisted(m.fit, 0, k, f) END;
    END IF;
    RETURN head || others;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.by_clicks(user_id text, item_ids text[], model text)
RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    ranked streamer_data.ranking;
BEGIN
    SELECT array_agg(item_id), array_agg(score) INTO ranked FROM (
        SELECT s.item_id, s.score FROM streamer_data.click_scores(user_id, ARRAY(
            SELECT DISTINCT id COLLATE "C" FROM unnest(item_ids) id WHERE id IS NOT NULL
        ), NULL, model) s
        ORDER BY s.score DESC, s.item_id COLLATE "C"
    ) AS sorted;
    RETURN ranked;
END $$;

-- A click model's best `k` for a user. `model` is NULL for the serving one.
CREATE OR REPLACE FUNCTION streamer_data.by_click_model(
    user_id text, k bigint, f streamer_data.item_filters, model text, list_fit_id integer
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    candidates text[];
BEGIN
    IF (cardinality(f.among) <= 1000) IS NOT TRUE THEN
        candidates := streamer_data.click_candidates(user_id, k, f, model, list_fit_id);
    END IF;
    IF candidates IS NULL THEN
        candidates := coalesce(f.among, ARRAY(SELECT item_id FROM streamer_data.item_counts));
    END IF;
    f.among := NULL;
    RETURN streamer_data.passing(streamer_data.by_clicks(user_id, candidates, model), k, f);
END $$;
