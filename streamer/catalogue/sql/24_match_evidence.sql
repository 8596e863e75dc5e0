-- What a title and each of its nearest products agree and differ in. docs/matching.md explains the
-- columns, and 24_same_product.sql weighs them.
--
-- The ten nearest are every product's neighbours, however many are asked for. `rivalry[m]` says how
-- far product m, if it fits the title too, speaks against this one. Two with one model code and
-- otherwise unlike titles are probably two offers of one product, and so hardly rivals.

CREATE OR REPLACE FUNCTION streamer_data.match_evidence(query text, k integer)
RETURNS TABLE (
    n bigint, id text, title text, rivalry float8[],
    identical integer, any_code float8, code float8, model float8, shared float8,
    lacks_nothing integer, adds_nothing integer,
    lacked float8, added float8, misspelt bigint,
    first_word float8, both_first_words float8, last_word float8,
    added_number float8, both_numbers float8, after_number float8, suffix integer, edition integer,
    accessory integer, other_code float8, other_number integer, other_amount integer,
    other_colour integer, other_word float8,
    telling_lacked float8, telling_added float8, as_good float8
) LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
SET jit = off SET enable_mergejoin = off SET enable_nestloop = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    ids text[];
    titles text[];
BEGIN
    SELECT array_agg(s.id ORDER BY s.ordinality), array_agg(s.title ORDER BY s.ordinality)
    INTO ids, titles
    FROM streamer_data.search(query, greatest(k, 10), greatest(400, 2 * k), NULL)
        WITH ORDINALITY s;
    IF titles IS NULL THEN
        RETURN;
    END IF;

    RETURN QUERY
    WITH words AS MATERIALIZED (
        SELECT *, found & bit = 0 AS missing, kind IN ('code', 'number') AS is_model,
               -- A missing word's rarity, unless it has a digit or no title holds it.
               CASE WHEN found & bit = 0 AND kind IN ('word', 'colour', 'edition') AND rarity < 1
                    THEN rarity ELSE 0 END AS loss,
               found & (bit >> 1) <> 0 AS follows_found,
               found & (bit >> 1) <> 0 AND lag(kind) OVER side IN ('code', 'number')
                   AS follows_model,
               lag(word) OVER side COLLATE "C" ~ '^[a-z]*[0-9]{1,2}$' AS follows_generation,
               lead(bit) OVER side IS NULL AS is_last
        FROM streamer_data.match_alignment(query, titles)
        WINDOW side AS (PARTITION BY n, asked ORDER BY bit)
    ), query_words AS MATERIALIZED (
        SELECT bit, rarity FROM words WHERE asked AND n = 1
    ), sides AS MATERIALIZED (
        SELECT n, asked, min(found) AS found, min(code) AS code, min(part_of_code) AS part_of_code,
               min(model) AS model, string_agg(word, ' ' ORDER BY bit) AS text,
               NOT bool_or(missing) AS complete, sum(rarity * (NOT missing)::integer) AS shared,
               ln(1 + 2 * sum(loss)) AS loss,
               count(*) FILTER (WHERE difference = 'spelling' AND rarity < 1) AS misspelt,
               max(rarity * (missing AND bit = 2 AND NOT is_model)::integer) AS first_word,
               max(loss * (is_last AND kind = 'word')::integer) AS last_word,
               max(rarity * (missing AND is_model)::integer) AS number,
               max(loss * (follows_model AND kind <> 'colour')::integer) AS after_number,
               bool_or(
                   missing AND follows_model AND kind = 'word' AND octet_length(word) < 3
                   AND word NOT IN ('a', 'in')
               ) AS suffix,
               bool_or(missing AND follows_found AND kind = 'edition') AS edition,
               bool_or(missing AND follows_model AND follows_generation AND kind = 'edition')
                   AS of_family,
               -- The model is named only after a `for`, and the other title lacks the word before.
               min(bit) FILTER (WHERE is_model AND NOT missing) > min(bit) FILTER (
                   WHERE word IN ('for', 'fits', 'compatible') AND bit > 2 AND NOT follows_found
               ) IS TRUE AS accessory,
               array_agg(difference) AS differences,
               coalesce(max(gravity) FILTER (WHERE difference = 'word'), 0) AS other_word
        FROM words GROUP BY n, asked
    ), pairs AS MATERIALIZED (
        -- Words count for less, the surer it is that the titles share a code or a model's name.
        -- `iphone8` looks like a code, but in `iphone8 plus` it names only a family.
        SELECT n, a.found, a.text = p.text AS identical, k.code, uncoded,
               a.edition OR p.edition OR a.accessory OR p.accessory AS is_another,
               a.edition OR p.edition OR a.differences && '{code,number,amount,colour}'
                   AS conflicts,
               least(uncoded, 1 - a.model, 1 - a.part_of_code) AS unnamed
        FROM sides a JOIN sides p USING (n),
             LATERAL (SELECT a.code * (NOT (a.of_family OR p.of_family))::integer) k (code),
             LATERAL (SELECT 1 - least(k.code / 0.5, 1)) c (uncoded)
        WHERE a.asked AND NOT p.asked
    ), stored AS MATERIALIZED (
        SELECT *, count(*) OVER product AS size, sum(lacked) OVER product AS all_lacked
        FROM (
            SELECT n, word, max(rarity * missing::integer) AS lacked FROM words WHERE NOT asked
            GROUP BY n, word
        ) w WINDOW product AS (PARTITION BY n)
    ), likenesses AS (
        -- `telling` are the product's words that both the title and this neighbour lack.
        SELECT i.n, j.n AS m, count(*)::float8 / (min(i.size) + min(j.size) - count(*)) AS likeness,
               greatest(min(i.all_lacked) - sum(i.lacked), 0) AS telling
        FROM stored i JOIN stored j USING (word) WHERE j.n <= 10 GROUP BY i.n, j.n
    ), neighbours AS (
        SELECT i.n, bit_or(j.found) AS found, coalesce(sum(telling * likeness ^ 2), 0) AS telling,
               sum(rivalry * (j.found & i.found = i.found AND NOT j.is_another)::integer)
                   AS as_good,
               array_agg(rivalry ORDER BY j.n) AS rivalry
        FROM pairs i JOIN pairs j ON j.n <= 10 LEFT JOIN likenesses l ON (l.n, l.m) = (i.n, j.n),
        LATERAL (
            SELECT CASE WHEN i.identical OR likeness = 1 AND NOT j.identical THEN 0
                        ELSE greatest(likeness ^ 2, i.uncoded, j.uncoded) END
        ) r (rivalry)
        GROUP BY i.n
    )
    SELECT n, ids[n], titles[n], b.rivalry,
           identical::integer, 1 - uncoded, pairs.code, a.model,
           uncoded * ln(0.2 + p.shared) * (NOT conflicts)::integer,
           p.complete::integer, a.complete::integer,
           unnamed * p.loss, unnamed * a.loss, a.misspelt,
           a.first_word + p.first_word, least(a.first_word, p.first_word), p.last_word,
           a.number, least(a.number, p.number), uncoded * (a.after_number + p.after_number),
           a.suffix::integer + p.suffix::integer, (a.edition OR p.edition)::integer,
           (a.accessory OR p.accessory)::integer,
           a.code * (a.differences @> '{code}')::integer,
           (a.differences && '{code,number}')::integer,
           (a.differences @> '{amount}')::integer, (a.differences @> '{colour}')::integer,
           unnamed * a.other_word,
           ln(1 + b.telling),
           uncoded * ln(1 + (
               SELECT coalesce(sum(rarity), 0) FROM query_words WHERE bit & b.found & ~a.found <> 0
           )),
           ln(1 + b.as_good)
    FROM pairs JOIN neighbours b USING (n)
    JOIN (SELECT * FROM sides WHERE asked) a USING (n)
    JOIN (SELECT * FROM sides WHERE NOT asked) p USING (n);
END $$;
