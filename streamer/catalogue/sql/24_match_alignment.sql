-- Which words of two titles stand for each other.

-- Whether one word is the other with a slip of one letter, or its beginning.
CREATE OR REPLACE FUNCTION streamer_data.is_misspelt(one text, other text)
RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    shared integer := 0;
    rest integer;
BEGIN
    IF least(length(one), length(other)) < 4 THEN
        RETURN false;
    ELSIF starts_with(one, other) OR starts_with(other, one) THEN
        RETURN true;
    END IF;
    WHILE left(one, shared + 1) = left(other, shared + 1) LOOP
        shared := shared + 1;
    END LOOP;
    rest := greatest(length(one), length(other)) - shared - 1;
    RETURN shared > 0 AND right(one, rest) = right(other, rest) OR other = overlay(
        one PLACING reverse(substr(one, shared + 1, 2)) FROM shared + 1
    );
END $$;

-- Whether a longer code holds this one with its numbers whole: lx350 is in pslx350h, not in lx3500.
CREATE OR REPLACE FUNCTION streamer_data.is_part(part text, code text)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT strpos(code, part) > 0 AND part <> code
       AND (right(split_part(code, part, 1), 1) || left(part, 1)) COLLATE "C" !~ '[0-9]{2}'
       AND (right(part, 1) || left(split_part(code, part, 2), 1)) COLLATE "C" !~ '[0-9]{2}'
$$;

-- For each of the `titles`, numbered `n` from 1: a row for each of its words, and for each of the
-- query's, which are `asked`.
--
-- `rarity` runs from 0 for a word that every title holds to 1 for one that none does.
-- `found` are the bits of this side's words that the other side has too. Where it has another word
-- instead, `difference` says of what kind, and `gravity` is the lesser of their rarities.
-- The last three belong to the pair of titles. From 0 to 1, they say how well a shared code, a
-- shared part of a code and a shared name identify a product.
CREATE OR REPLACE FUNCTION streamer_data.match_alignment(query text, titles text[])
RETURNS TABLE (
    n bigint, asked boolean, "bit" bigint, word text, kind text, rarity float8, found bigint,
    difference text, gravity float8, code float8, part_of_code float8, model float8
) LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 200
SET jit = off SET enable_seqscan = off SET enable_mergejoin = off SET enable_nestloop = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    language text := (SELECT language FROM streamer_data.classifier);
    dictionary regdictionary := streamer_data.dictionary(language);
    -- A tiny catalogue is taken as part of a larger one, or all of its words would seem common.
    total float8 := (SELECT s.titles + 50 FROM streamer_data.searchable s);
BEGIN
    RETURN QUERY
    WITH words AS MATERIALIZED (
        SELECT t.number - 1 AS n, w.*, w.kind IN ('code', 'number', 'amount') AS has_digit,
               lead(w.kind) OVER (PARTITION BY t.number ORDER BY w.bit) AS next_kind
        FROM unnest(query || titles) WITH ORDINALITY t (title, number),
             streamer_data.match_words(t.title) w
    ), spans AS MATERIALIZED (
        -- A span is a phrase without its spaces, or a stem. Only a long number may be cut, so that
        -- `1 5` and `1.5` are not `15`.
        SELECT n, phrase, CASE
                   WHEN translate(phrase, ' .', '') COLLATE "C" ~ '[0-9]{4}' AND size <= codes
                       THEN translate(phrase, ' .', '')
                   WHEN phrase COLLATE "C" ~ '[0-9] [0-9]' THEN phrase
                   ELSE replace(phrase, ' ', '')
               END AS span,
               size, (bit << size::integer) - bit AS bits,
               size <= codes AND phrase COLLATE "C" ~ '[0-9]' AS is_code,
               size = 1 AND kind = 'code' OR size = 2 AND next_kind IN ('code', 'number') AS is_name
        FROM words, unnest(phrases) WITH ORDINALITY s (phrase, size)
        UNION ALL
        SELECT n, word, streamer_data.stem(word, dictionary), 1, bit, false, false
        FROM words WHERE length(word) > 3 AND NOT has_digit
    ), codes AS MATERIALIZED (
        SELECT * FROM spans WHERE is_code AND length(span) > 3
    ), links AS MATERIALIZED (
        -- Spans that are equal, and then those that are part of a longer code. A name is a code, or
        -- a word with its number, as in `iphone 8`.
        SELECT p.n, a.bits AS asked_bits, p.bits AS stored_bits, p.phrase, p.span, true AS whole,
               greatest(a.size, p.size) > 1 AS joined, a.is_code OR p.is_code AS is_code,
               a.is_name OR p.is_name AS is_name,
               least(a.size, p.size) = 1 AND length(span) > 7 AS is_long
        FROM spans a JOIN spans p USING (span) WHERE a.n = 0 AND p.n > 0
        UNION ALL
        SELECT p.n, a.bits, p.bits, p.phrase,
               CASE WHEN length(a.span) < length(p.span) THEN a.span ELSE p.span END,
               false, true, true, false, false
        FROM codes a, codes p
        WHERE a.n = 0 AND p.n > 0 AND (p.size = 1 AND streamer_data.is_part(a.span, p.span)
                                       OR a.size = 1 AND streamer_data.is_part(p.span, a.span))
    ), rarities AS MATERIALIZED (
        -- A code is as rare as its rarest key.
        SELECT text, 1 - ln(1 + (
            SELECT coalesce(min(k.titles), 0) FROM streamer_data.title_keys(
                CASE WHEN text COLLATE "C" ~ '[0-9]' THEN streamer_data.all_tokens(text, language)
                     ELSE ARRAY[streamer_data.stem(text, dictionary)] END
            ) k
        )::float8) / ln(total) AS rarity
        FROM (
            SELECT word FROM words UNION SELECT phrase FROM links WHERE is_code OR is_name
        ) t (text)
    ), sides AS (
        SELECT n, asked, coalesce(bit_or(bits), 0) AS found,
               coalesce(bit_or(bits) FILTER (WHERE joined), 0) AS joined,
               coalesce(max(strength) FILTER (WHERE whole AND is_code), 0) AS code,
               coalesce(max(strength) FILTER (WHERE NOT whole), 0) AS part_of_code,
               coalesce(max(rarity) FILTER (WHERE is_name), 0) AS model
        FROM generate_series(1, cardinality(titles)::bigint) n LEFT JOIN links USING (n)
        LEFT JOIN rarities ON text = phrase,
        LATERAL (
            -- A short code that many titles hold is a standard such as 1080p. A long one is a
            -- product with many offers.
            SELECT rarity ^ (2 - is_long::integer) * least(greatest(length(span) - 2, 0), 6) / 6
        ) s (strength),
        LATERAL (VALUES (true, asked_bits), (false, stored_bits)) side (asked, bits)
        GROUP BY n, asked
    ), aligned AS MATERIALIZED (
        -- A number that is shared without its neighbours may be a coincidence, and still differ.
        SELECT s.*, w.bit, w.word, w.kind, w.has_digit, w.previous, w.following, r.rarity,
               w.bit & CASE WHEN w.kind IN ('number', 'amount') THEN s.joined ELSE s.found END = 0
                   AS open
        FROM sides s JOIN words w ON w.n = CASE WHEN s.asked THEN 0 ELSE s.n END
        JOIN rarities r ON r.text = w.word
    ), pairs AS MATERIALIZED (
        -- Two words stand for each other if they look alike, or have the same neighbour.
        SELECT a.n, a.bit AS asked_bit, p.bit AS stored_bit, CASE
            WHEN 'amount' IN (a.kind, p.kind) THEN
                CASE WHEN a.kind = p.kind AND a.following = p.following THEN 'amount' END
            WHEN a.kind = 'colour' AND p.kind = 'colour' THEN 'colour'
            WHEN 'code' IN (a.kind, p.kind) AND (
                left(a.word, 2) = left(p.word, 2) OR right(a.word, 3) = right(p.word, 3)
                OR length(a.previous) <= 4 AND starts_with(p.word, a.previous)
                OR length(p.previous) <= 4 AND starts_with(a.word, p.previous)
            ) THEN 'code'
            WHEN NOT a.has_digit AND ascii(a.word) = ascii(p.word)
                AND streamer_data.is_misspelt(a.word, p.word) THEN 'spelling'
            WHEN a.previous = p.previous OR a.following = p.following THEN
                CASE WHEN a.has_digit THEN 'number' ELSE 'word' END
        END AS difference, least(a.rarity, p.rarity) AS gravity
        FROM aligned a JOIN aligned p USING (n, has_digit)
        WHERE a.asked AND a.open AND NOT p.asked AND p.open AND a.word <> p.word
    ), differences AS (
        SELECT DISTINCT ON (n, asked, bit) n, asked, bit, difference, gravity
        FROM pairs, LATERAL (VALUES (true, asked_bit), (false, stored_bit)) side (asked, bit)
        WHERE difference IS NOT NULL
        ORDER BY n, asked, bit, difference IN ('number', 'word'), gravity DESC, difference
    )
    SELECT n, asked, bit, word, kind, rarity,
           found | bit_or(CASE difference WHEN 'spelling' THEN bit ELSE 0 END)
               OVER (PARTITION BY n, asked),
           difference, gravity, code, part_of_code, model
    FROM aligned LEFT JOIN differences USING (n, asked, bit);
END $$;
