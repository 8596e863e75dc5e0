-- The order by the chance of a click. On a large catalogue it scores only the head of the worker's
-- shortlists: `depth` items for each ten asked for.

-- What passes of `others` and then of a shortlist, up to its depth. NULL if there is no such list.
CREATE OR REPLACE FUNCTION streamer_data.shortlist_head(
    fit_id integer, cohort integer, k bigint, f streamer_data.item_filters, others text[]
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    most bigint;
    item_ids text[];
BEGIN
    SELECT s.depth * ((k + 9) / 10), s.item_ids INTO most, item_ids
    FROM streamer_data.shortlists s WHERE s.fit_id = $1 AND s.segment = $2;
    IF NOT found THEN
        RETURN NULL;
    END IF;
    IF f.members IS NULL THEN
        RETURN streamer_data.passing_items(others || item_ids, most + cardinality(others), f);
    END IF;
    -- A category's popular items stand for it, so that only the best need a look-up.
    RETURN ARRAY(
        SELECT id FROM (SELECT unnest(item_ids || others)) AS listed (id)
        WHERE CASE WHEN id IN (SELECT unnest(f.members)) THEN id NOT IN (SELECT unnest(f.barred))
            AND streamer_data.was_shown(f.recent, id, f.shown_since_us) IS NOT TRUE END
        LIMIT most
    );
END $$;

-- The items that pass and are worth scoring for a user's best `k`, `others` among them. NULL if there
-- is no shortlist.
CREATE OR REPLACE FUNCTION streamer_data.click_candidates(
    user_id text, k bigint, f streamer_data.item_filters, model text, others text[]
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    m record;
    cohort integer;
    head text[];
BEGIN
    SELECT s.fit_id AS fit, s.weights_fit_id AS weights, s.patch_id AS patch,
           (s.live).slow IS NOT NULL AS is_live
    INTO m FROM streamer_data.serving s;
    IF model IS NOT NULL THEN
        SELECT u.id AS fit, u.weights_fit_id AS weights, u.patch_id AS patch,
               (u.live).slow IS NOT NULL AS is_live
        INTO m FROM streamer_data.usable_fits u WHERE u.model = $4;
    END IF;
    SELECT w.segment INTO cohort FROM streamer_data.user_weights w
    WHERE w.fit_id IN (m.weights, m.patch) AND w.user_id = $1 COLLATE "C" ORDER BY w.fit_id DESC LIMIT 1;
    head := CASE WHEN m.is_live THEN streamer_data.shortlist_head(m.fit, 0, k, f, others)
                 WHEN cohort IS NULL THEN streamer_data.shortlist_head(0, 0, k, f, others)
                 ELSE streamer_data.shortlist_head(m.fit, cohort, k, f, others) END;
    IF head IS NULL OR cohort IS NULL THEN
        RETURN head;
    END IF;
    RETURN head || CASE WHEN m.is_live THEN streamer_data.shortlist_head(m.weights, cohort, k, f, '{}')
                        ELSE streamer_data.shortlist_head(m.fit, 0, k, f, '{}') END;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.by_clicks(
    user_id text, item_ids text[], model text, most bigint
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    ranked streamer_data.ranking;
BEGIN
    SELECT array_agg(item_id), array_agg(score) INTO ranked FROM (
        SELECT s.item_id, s.score FROM streamer_data.click_scores(user_id, ARRAY(
            SELECT DISTINCT id COLLATE "C" FROM unnest(item_ids) id WHERE id IS NOT NULL
        ), NULL, model) s
        ORDER BY s.score DESC, s.item_id COLLATE "C" LIMIT most
    ) AS sorted;
    RETURN ranked;
END $$;

-- A click model's best `k` for a user. `model` is NULL for the serving one.
CREATE OR REPLACE FUNCTION streamer_data.by_click_model(
    user_id text, k bigint, f streamer_data.item_filters, model text, list_fits int4multirange
) RETURNS streamer_data.ranking LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    -- What is new or rising since the shortlists were made.
    others text[];
    candidates text[];
BEGIN
    IF f.category IS NOT NULL AND f.among IS NULL AND list_fits IS NOT NULL THEN
        f.members := (streamer_data.common_list(list_fits, 'recent', f.category)).item_ids;
        f.members := coalesce(f.members, '{}');
        candidates := streamer_data.click_candidates(user_id, k, f, model, f.members[:k]);
        f.members := NULL;
        IF candidates IS NOT NULL THEN
            candidates := candidates || streamer_data.hottest_items(5);
        END IF;
    ELSIF (cardinality(f.among) <= 1000) IS NOT TRUE THEN
        others := streamer_data.hottest_items(10) || f.among[:100];
        candidates := streamer_data.click_candidates(user_id, k, f, model, others);
        IF cardinality(candidates) >= 2 * k + cardinality(others) THEN
            RETURN streamer_data.by_clicks(user_id, candidates, model, k);
        END IF;
        candidates := NULL;
    END IF;
    IF candidates IS NULL THEN
        candidates := coalesce(f.among, ARRAY(SELECT item_id FROM streamer_data.item_counts));
    END IF;
    f.among := NULL;
    RETURN streamer_data.passing(streamer_data.by_clicks(user_id, candidates, model, NULL), k, f);
END $$;
