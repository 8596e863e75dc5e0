-- What word_counts.py does for a batch, for the edits, which run in SQL alone. Each element is a
-- product's text in one category, and its sign is 1 or -1. The caller holds the classifier's lock.
CREATE OR REPLACE FUNCTION streamer_data.count_products(
    titles text[], descriptions text[], categories text[], signs integer[]
) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    m streamer_data.classifier;
    emptied text[];
    new_words bigint;
BEGIN
    SELECT * INTO m FROM streamer_data.classifier;
    WITH given AS (
        SELECT title, description, category COLLATE "C" AS name, sign
        FROM unnest(titles, descriptions, categories, signs) g (title, description, category, sign)
    ), named AS (
        SELECT n.name, c.id, coalesce(c.products, 0) + n.change AS products, c.tokens,
               row_number() OVER (PARTITION BY c.id ORDER BY n.name) AS place
        FROM (SELECT name, sum(sign) AS change FROM given GROUP BY 1) n
        LEFT JOIN streamer_data.categories c USING (name)
    ), free AS (
        SELECT id, row_number() OVER (ORDER BY id) AS place FROM (
            SELECT generate_series(1, m.last_category_id + (SELECT count(*) FROM named)::integer) AS id
            EXCEPT SELECT id FROM streamer_data.categories
        ) unused
    ), numbered AS (
        SELECT n.name, coalesce(n.id, f.id) AS id, n.products, coalesce(n.tokens, 0) AS tokens
        FROM named n LEFT JOIN free f ON n.id IS NULL AND f.place = n.place
    ), changes AS (
        SELECT t.word COLLATE "C" AS word, c.id, sum(g.sign)::integer AS n
        FROM given g JOIN numbered c USING (name), LATERAL (
            SELECT DISTINCT unnest(
                streamer_data.all_tokens(g.title, m.language)
                || streamer_data.all_tokens(g.description, m.language)
            ) AS word
        ) t
        GROUP BY 1, 2 HAVING sum(g.sign) <> 0
    ), without_products AS (
        DELETE FROM streamer_data.categories WHERE id IN (SELECT id FROM numbered WHERE products = 0)
    ), with_products AS (
        INSERT INTO streamer_data.categories (products, tokens, id, name)
        SELECT products, tokens + coalesce(n, 0), id, name
        FROM numbered LEFT JOIN (SELECT id, sum(n) AS n FROM changes GROUP BY 1) t USING (id)
        WHERE products <> 0
        ON CONFLICT (id) DO UPDATE SET products = excluded.products, tokens = excluded.tokens
    ), merged AS (
        INSERT INTO streamer_data.words AS w (id, word, products, entropy, category_ids, counts)
        SELECT coalesce(old.id, m.last_word_id + row_number() OVER (PARTITION BY old.id)), c.word, s.*
        FROM (SELECT word, array_agg(id) AS ids, array_agg(n) AS ns FROM changes GROUP BY 1) c
        LEFT JOIN LATERAL (SELECT * FROM streamer_data.words WHERE word = c.word OFFSET 0) old ON true,
        LATERAL (
            SELECT coalesce(sum(n), 0), coalesce(ln(sum(n)) - sum(n * ln(n)) / sum(n), 0),
                   coalesce(array_agg(id ORDER BY id), '{}'), coalesce(array_agg(n ORDER BY id), '{}')
            FROM (
                SELECT id, sum(n)::integer AS n
                FROM unnest(old.category_ids || c.ids, old.counts || c.ns) parts (id, n)
                GROUP BY id HAVING sum(n) <> 0
            ) sums
        ) s
        ON CONFLICT (word) DO UPDATE SET (products, entropy, category_ids, counts)
            = (excluded.products, excluded.entropy, excluded.category_ids, excluded.counts)
        RETURNING id, word, products
    )
    SELECT coalesce(array_agg(word) FILTER (WHERE products = 0), '{}'),
           count(*) FILTER (WHERE id > m.last_word_id)
    INTO emptied, new_words FROM merged;
    DELETE FROM streamer_data.words WHERE word = ANY (emptied);
    UPDATE streamer_data.classifier SET
        products = products + (SELECT sum(sign) FROM unnest(signs) sign),
        vocabulary = vocabulary + new_words - cardinality(emptied),
        last_word_id = last_word_id + new_words,
        last_category_id = (SELECT coalesce(max(id), 0) FROM streamer_data.categories),
        changes = changes + 1;

    WITH added AS (
        INSERT INTO streamer_data.spellings AS s (products, word, spelling)
        SELECT sum(sign), word, spelling
        FROM unnest(titles, descriptions, signs) g (title, description, sign), LATERAL (
            SELECT DISTINCT spelling,
                   streamer_data.stem(spelling, streamer_data.dictionary(m.language)) AS word
            FROM string_to_table(streamer_data.spaced_words(title || ' ' || description), ' ') spelling
            WHERE spelling <> ''
        ) t
        WHERE word <> spelling GROUP BY 2, 3 HAVING sum(sign) <> 0
        ON CONFLICT (word, spelling) DO UPDATE SET products = s.products + excluded.products
        RETURNING word, products
    )
    SELECT array_agg(word) INTO emptied FROM added WHERE products = 0;
    DELETE FROM streamer_data.spellings WHERE word = ANY (emptied) AND products = 0;
END $$;
