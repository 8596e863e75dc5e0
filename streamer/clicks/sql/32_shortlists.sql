-- On a large catalogue, the order by the chance of a click scores only the head of the worker's
-- shortlists: `depth` items for each ten asked for.

-- The head of a shortlist, without liked items. Empty if there is no such list.
CREATE OR REPLACE FUNCTION streamer_data.shortlisted(
    fit_id integer, cohort integer, k integer, liked text[]
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    tens bigint := (k + 9::bigint) / 10;
    wanted bigint;
    head text[];
BEGIN
    SELECT s.depth * tens, s.item_ids[: least(s.depth * tens + cardinality(liked), 1000000000)]
    INTO wanted, head
    FROM streamer_data.shortlists s WHERE s.fit_id = $1 AND s.segment = $2;
    RETURN ARRAY(
        SELECT id FROM unnest(head) id WHERE id NOT IN (SELECT unnest(liked)) LIMIT wanted
    );
END $$;

-- The items worth scoring for a user's best `k` under a model, or under the serving one. NULL where
-- that is every item: there is no shortlist, or too little of it is left.
CREATE OR REPLACE FUNCTION streamer_data.click_candidates(
    user_id text, k integer, liked text[], model text
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    m record;
    cohort integer;
    candidates text[];
BEGIN
    SELECT s.fit_id AS fit, s.opinion_fit_id AS opinion, (s.live).slow IS NOT NULL AS is_live
    INTO m FROM streamer_data.serving s;
    IF model IS NOT NULL THEN
        SELECT f.id AS fit, f.opinion_fit_id AS opinion, (f.live).slow IS NOT NULL AS is_live
        INTO m FROM streamer_data.usable_fits f WHERE f.model = $4;
    END IF;
    SELECT w.segment INTO cohort FROM streamer_data.user_weights w
    WHERE w.fit_id = coalesce(m.opinion, m.fit) AND w.user_id = $1 COLLATE "C";
    candidates := CASE WHEN m.is_live THEN streamer_data.shortlisted(m.fit, 0, k, liked)
                       WHEN cohort IS NULL THEN streamer_data.shortlisted(0, 0, k, liked)
                       ELSE streamer_data.shortlisted(m.fit, cohort, k, liked) END;
    IF k IS NULL OR cardinality(candidates) < 2::bigint * k THEN
        RETURN NULL;
    ELSIF cohort IS NOT NULL THEN
        candidates := candidates || CASE
            WHEN m.is_live THEN streamer_data.shortlisted(m.opinion, cohort, k, liked)
            ELSE streamer_data.shortlisted(m.fit, 0, k, liked) END;
    END IF;
    -- What is new or rising since the shortlists were made.
    RETURN ARRAY(
        SELECT DISTINCT id COLLATE "C" FROM unnest(candidates || streamer_data.hottest_items(20)) id
        WHERE id NOT IN (SELECT unnest(liked))
    );
END $$;
