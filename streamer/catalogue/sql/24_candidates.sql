-- The search for similar titles, which `candidates`, `same_product` and `similar_items` share.
--
-- A title's search keys are the hashes of its stems, and of each pair that can be a name in its own
-- right: one that ends in a number, a number with a word of up to four letters, or two characters
-- written as one word. One more key, which is negative, says how many of those it has.
--
-- similarity = (the shared keys' part of the query's weight)
--              * (the shared keys' part of the product's keys) ^ 0.05, from 0 to 1.
--
-- A key weighs ln(1 + all titles / titles that hold it) ^ 3 / (8 + its place in the query):
-- rare keys say most, and titles start with the make and the model.

-- Tokens drop punctuation, and `S8+` is not `S8`. After a model's name the sign also counts as in
-- `S8 +` and `S8+64GB`, while that of `4GB+64GB` or `D3 + K2` only joins two things.
CREATE OR REPLACE FUNCTION streamer_data.spell_plus(title text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace(
        regexp_replace(
            title COLLATE "C", '([a-zA-Z][0-9]{1,2}) ?[+＋⁺] *([0-9]|$)', E'\\1 plus \\2', 'g'
        ),
        '([0-9a-zA-Z])[+＋⁺]([^+＋0-9a-zA-Z]|$)', E'\\1 plus \\2', 'g'
    )
$$;

CREATE OR REPLACE FUNCTION streamer_data.search_key(token text)
RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT hashtext(token COLLATE "C") & 2147483647
$$;

-- The keys of some tokens, and how many titles hold each. matching/index.py picks the same tokens.
CREATE OR REPLACE FUNCTION streamer_data.title_keys(tokens text[])
RETURNS TABLE (place bigint, key bigint, titles integer) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT place, streamer_data.search_key(token), coalesce((
        SELECT titles FROM streamer_data.key_counts WHERE key = streamer_data.search_key(token)
    ), 0)
    FROM unnest(tokens) WITH ORDINALITY t (token, place)
    WHERE token COLLATE "C" !~ '[$]|^[^0-9]+ [^0-9]+$| [^0-9]{5}'
$$;

CREATE OR REPLACE VIEW streamer_data.searchable AS
SELECT coalesce(sum(titles), 0)::double precision AS titles
FROM streamer_data.key_counts WHERE key < 0;

-- The k most similar products, best first, from these categories or, with NULL, from all.
-- It compares the products that hold the rarest keys, up to `reach` of them, and a few more that
-- hold several common keys.
CREATE OR REPLACE FUNCTION streamer_data.search(query text, k integer, reach bigint, among text[])
RETURNS TABLE (id text, title text, category text, similarity double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 20
SET jit = off SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH asked AS MATERIALIZED (
        SELECT key, titles, sum(titles) OVER (ORDER BY titles, place) <= reach AS rare, ln(
            1 + (SELECT titles FROM streamer_data.searchable) / greatest(titles, 1)
        ) ^ 3 / (8 + place) AS weight
        FROM (
            SELECT * FROM streamer_data.title_keys(
                streamer.tokens(streamer_data.spell_plus(left(query, 1000)))
            ) OFFSET 0
        ) keys
    ), together AS (
        SELECT keys[:size] AS keys
        FROM (
            SELECT array_agg(key ORDER BY titles, key) AS keys FROM asked WHERE NOT rare
        ) common, unnest(ARRAY[1, 2, 4, 32]) size
        WHERE keys IS NOT NULL
        UNION
        -- A title that has just these keys is found, however many longer ones have them too.
        SELECT array_agg(key) || -count(*) FROM asked HAVING NOT bool_or(rare)
    ), found AS MATERIALIZED (
        SELECT DISTINCT ON (place) * FROM (
            SELECT place, search_keys FROM streamer_data.catalogue
            WHERE search_keys && ARRAY(SELECT key FROM asked WHERE rare AND titles > 0)
              AND (among IS NULL OR categories && among)
            UNION ALL
            SELECT p.* FROM together t, LATERAL (
                SELECT place, search_keys FROM streamer_data.catalogue
                WHERE search_keys @> t.keys AND (among IS NULL OR categories && among)
                LIMIT greatest(50, k)
            ) p
        ) twice
    ), scored AS (
        -- Rounded, so that the order of the additions cannot break a tie.
        SELECT f.place, round(1e9 * sum(a.weight) / (SELECT sum(weight) FROM asked)
            * (count(*)::float8 / min(cardinality(f.search_keys) - 1)) ^ 0.05) / 1e9 AS similarity
        FROM found f JOIN asked a ON a.key = ANY (f.search_keys)
        GROUP BY f.place
        ORDER BY similarity DESC FETCH FIRST (greatest(k, 0)) ROWS WITH TIES
    )
    SELECT p.id COLLATE "default", p.title, p.category COLLATE "default", s.similarity
    FROM scored s, LATERAL (SELECT * FROM streamer_data.catalogue WHERE place = s.place OFFSET 0) p
    ORDER BY s.similarity DESC, p.id, p.title LIMIT greatest(k, 0);
END $$;

CREATE OR REPLACE FUNCTION streamer.candidates(title text, k integer DEFAULT 20)
RETURNS TABLE (product_id text, title text, category text, similarity double precision)
LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 20
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM streamer_data.search(
        $1, k, greatest(1000, 2 * k::bigint), ARRAY(SELECT category FROM streamer.classify($1, 3))
    )
$$;

COMMENT ON FUNCTION streamer.candidates IS
    'The k stored products whose titles are most like this one, from its three likeliest '
    'categories, best first. A plain example has no product_id.';

-- The products whose titles are most like a stored product's, for `similar_items`.
CREATE OR REPLACE FUNCTION streamer_data.similar_titles(product_id text, k integer)
RETURNS TABLE (id text, similarity double precision) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT s.id, s.similarity
    FROM streamer_data.catalogue p,
         streamer_data.search(p.title, least(k, 1000000) + 1, greatest(300, 2 * k::bigint), NULL) s
    WHERE p.id = $1 COLLATE "C" AND s.id <> $1 AND s.similarity > 0
    ORDER BY s.similarity DESC, s.id COLLATE "C" LIMIT greatest(k, 0)
$$;
