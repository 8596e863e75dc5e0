-- Changing the word counts: the steps of word_counts.py, and the same in one function for edits,
-- which are made in SQL. The caller holds the classifier's lock. The functions' settings keep their
-- cost from following the size of a table.

-- The lowest, because the textbook `classify` keeps an array as long as the highest.
CREATE OR REPLACE FUNCTION streamer_data.free_category_ids(wanted bigint)
RETURNS integer[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT generate_series(1, (SELECT count(*) + wanted FROM streamer_data.categories)::integer) AS id
    EXCEPT SELECT id FROM streamer_data.categories
    ORDER BY id LIMIT wanted
);

-- Adds to categories' totals. Those that it leaves with no product go.
CREATE OR REPLACE FUNCTION streamer_data.add_to_categories(
    ids integer[], names text[], more_products bigint[], more_tokens bigint[]
) RETURNS void LANGUAGE sql AS $$
    WITH new AS (
        SELECT n.id, n.name, n.products + coalesce(c.products, 0) AS products,
               n.tokens + coalesce(c.tokens, 0) AS tokens
        FROM unnest(ids, names, more_products, more_tokens) n (id, name, products, tokens)
        LEFT JOIN streamer_data.categories c USING (id)
    ), emptied AS (
        DELETE FROM streamer_data.categories
        WHERE id = ANY (ARRAY(SELECT id FROM new WHERE products = 0))
    )
    INSERT INTO streamer_data.categories (id, name, products, tokens)
    SELECT * FROM new WHERE products <> 0
    ON CONFLICT (id) DO UPDATE SET products = excluded.products, tokens = excluded.tokens
$$;

-- One binary value for each column. A common word has thousands of counts, and printing and parsing
-- them would cost more than all the rest. An array's values start at its 21st byte.
CREATE OR REPLACE FUNCTION streamer_data.packed_counts(wanted text[])
RETURNS TABLE (words bytea, places bytea, sizes bytea, ids bytea, counts bytea)
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT convert_to(coalesce(string_agg(word || '|', ''), ''), 'UTF8'),
           convert_to(coalesce(string_agg(ctid::text || '|', ''), ''), 'UTF8'),
           coalesce(string_agg(int4send(cardinality(counts)), ''), ''),
           coalesce(string_agg(substr(array_send(category_ids), 21), ''), ''),
           coalesce(string_agg(substr(array_send(counts), 21), ''), '')
    FROM streamer_data.words WHERE word = ANY (wanted COLLATE "C")
$$;

CREATE OR REPLACE FUNCTION streamer_data.replace_words(
    places tid[], products bigint[], entropies double precision[], category_ids text[],
    counts text[], gone tid[]
) RETURNS void LANGUAGE sql SET enable_seqscan = off SET jit = off AS $$
    UPDATE streamer_data.words w SET (products, entropy, category_ids, counts)
        = (n.products, n.entropy, n.category_ids::integer[], n.counts::integer[])
    FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5))
        n (place, products, entropy, category_ids, counts)
    WHERE w.ctid = n.place;
    DELETE FROM streamer_data.words WHERE ctid = ANY (gone);
$$;

CREATE OR REPLACE FUNCTION streamer_data.add_to_spellings(
    words text[], spellings text[], more_products bigint[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    unused text[] COLLATE "C";
BEGIN
    WITH added AS (
        INSERT INTO streamer_data.spellings AS s (word, spelling, products)
        SELECT unnest(words), unnest(spellings), unnest(more_products)
        ON CONFLICT (word, spelling) DO UPDATE SET products = s.products + excluded.products
        RETURNING word, products
    )
    SELECT array_agg(word) INTO unused FROM added WHERE products = 0;
    DELETE FROM streamer_data.spellings WHERE word = ANY (unused) AND products = 0;
END $$;

-- The last step of every change to the counts.
CREATE OR REPLACE FUNCTION streamer_data.add_to_totals(more_products bigint, more_words bigint)
RETURNS void LANGUAGE sql AS $$
    UPDATE streamer_data.classifier SET
        products = products + more_products,
        vocabulary = vocabulary + more_words,
        (categories, last_category_id)
            = (SELECT count(*), coalesce(max(id), 0) FROM streamer_data.categories),
        largest_categories
            = ARRAY(SELECT id FROM streamer_data.categories ORDER BY products DESC, id LIMIT 12),
        changes = changes + 1
$$;

-- Adds each product's sign, 1 or -1, to the counts of its category.
CREATE OR REPLACE FUNCTION streamer_data.count_products(
    titles text[], descriptions text[], categories text[], signs integer[]
) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    language text := (SELECT language FROM streamer_data.classifier);
    names text[] COLLATE "C" := categories;
    ids integer[];
    more_words bigint;
    gone text[] COLLATE "C";
BEGIN
    WITH named AS (
        SELECT name, c.id, count(*) FILTER (WHERE c.id IS NULL) OVER (ORDER BY name) AS new
        FROM (SELECT DISTINCT unnest(names) AS name) n
        LEFT JOIN streamer_data.categories c USING (name)
    )
    SELECT array_agg(coalesce(id, (SELECT streamer_data.free_category_ids(max(new)) FROM named)[new])
                     ORDER BY place)
    INTO ids FROM unnest(names) WITH ORDINALITY p (name, place) JOIN named USING (name);
    IF ids IS NULL THEN
        RETURN;
    END IF;

    WITH held AS (
        SELECT p.id, p.name, p.sign, ARRAY(
            SELECT DISTINCT unnest(
                streamer_data.all_tokens(title, language)
                || streamer_data.all_tokens(description, language)
            ) COLLATE "C"
        ) AS tokens
        FROM unnest(titles, descriptions, ids, names, signs) p (title, description, id, name, sign)
    ), changes AS (
        SELECT word, id, sum(sign) AS n FROM held, unnest(tokens) word GROUP BY word, id
    ), before AS (
        SELECT w.* FROM (SELECT DISTINCT word FROM changes) c,
             LATERAL (SELECT * FROM streamer_data.words WHERE word = c.word OFFSET 0) w
    ), sums AS (
        SELECT word, id, sum(n)::integer AS n
        FROM (TABLE changes UNION ALL SELECT word, unnest(category_ids), unnest(counts) FROM before) e
        GROUP BY word, id HAVING sum(n) <> 0
    ), after AS (
        INSERT INTO streamer_data.words (word, products, entropy, category_ids, counts)
        SELECT word, sum(n), ln(sum(n)) - sum(n * ln(n)) / sum(n),
               array_agg(id ORDER BY id), array_agg(n ORDER BY id)
        FROM sums GROUP BY word
        ON CONFLICT (word) DO UPDATE SET (products, entropy, category_ids, counts)
            = (excluded.products, excluded.entropy, excluded.category_ids, excluded.counts)
        RETURNING word
    )
    SELECT (SELECT count(*) FROM after) - (SELECT count(*) FROM before),
           ARRAY(SELECT word FROM before EXCEPT TABLE after),
           streamer_data.add_to_categories(
               array_agg(id), array_agg(name), array_agg(products), array_agg(tokens)
           )
    INTO more_words, gone
    FROM (
        SELECT id, name, sum(sign) AS products, sum(sign * cardinality(tokens)) AS tokens
        FROM held GROUP BY id, name
    ) totals;
    DELETE FROM streamer_data.words WHERE word = ANY (gone);

    PERFORM streamer_data.add_to_spellings(array_agg(word), array_agg(spelling), array_agg(n))
    FROM (
        SELECT streamer_data.stem(spelling, streamer_data.dictionary(language)) AS word, spelling,
               sum(sign) AS n
        FROM unnest(titles, descriptions, signs) p (title, description, sign), LATERAL (
            SELECT DISTINCT spelling COLLATE "C"
            FROM string_to_table(streamer_data.spaced_words(title || ' ' || description), ' ') spelling
        ) s
        GROUP BY spelling HAVING sum(sign) <> 0
    ) spelled
    WHERE word <> spelling OR spelling >= 'a' AND length(spelling) > 2;
    PERFORM streamer_data.add_to_totals((SELECT sum(sign) FROM unnest(signs) sign), more_words);
END $$;
