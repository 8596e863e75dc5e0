-- name: categories
SELECT name, id, products, tokens FROM streamer_data.categories WHERE name = ANY (%(name)s::text[]);

-- name: free_category_ids
-- The lowest, because `classify` keeps an array as long as the highest.
SELECT generate_series(1, (SELECT count(*) + %(count)s FROM streamer_data.categories)::integer) AS id
EXCEPT SELECT id FROM streamer_data.categories
ORDER BY id LIMIT %(count)s;

-- name: write_categories
WITH new AS (
    SELECT * FROM unnest(
        %(products)s::bigint[], %(tokens)s::bigint[], %(id)s::integer[], %(category)s::text[]
    ) n (products, tokens, id, name)
), emptied AS (
    DELETE FROM streamer_data.categories WHERE id = ANY (ARRAY(SELECT id FROM new WHERE products = 0))
)
INSERT INTO streamer_data.categories (products, tokens, id, name)
SELECT * FROM new WHERE products <> 0
ON CONFLICT (id) DO UPDATE SET products = excluded.products, tokens = excluded.tokens;

-- name: words
-- OFFSET 0 makes it one probe a word, so that the cost does not follow the table's size.
SELECT w.word, w.id, array_to_string(w.category_ids, ','), array_to_string(w.counts, ',')
FROM string_to_table(%(words)s, '|') wanted,
     LATERAL (SELECT * FROM streamer_data.words WHERE word = wanted OFFSET 0) w;

-- name: update_words
INSERT INTO streamer_data.words (id, products, entropy, word, category_ids, counts)
SELECT id, products, entropy, word, category_ids::integer[], counts::integer[]
FROM unnest(
    %(id)s::bigint[], %(products)s::bigint[], %(entropy)s::double precision[], %(word)s::text[],
    %(category_ids)s::text[], %(counts)s::text[]
) n (id, products, entropy, word, category_ids, counts)
ON CONFLICT (word) DO UPDATE SET
    products = excluded.products, entropy = excluded.entropy,
    category_ids = excluded.category_ids, counts = excluded.counts;

-- name: delete_words
DELETE FROM streamer_data.words WHERE word = ANY (ARRAY(SELECT unnest(%(word)s::text[])));

-- name: add_spellings
WITH added AS (
    INSERT INTO streamer_data.spellings AS s (products, word, spelling)
    SELECT * FROM unnest(%(products)s::bigint[], %(word)s::text[], %(spelling)s::text[])
    ON CONFLICT (word, spelling) DO UPDATE SET products = s.products + excluded.products
    RETURNING word, products
)
SELECT array_agg(word) FROM added WHERE products = 0;

-- name: delete_spellings
DELETE FROM streamer_data.spellings WHERE word = ANY (%(words)s) AND products = 0;

-- name: last_word_id
SELECT last_word_id FROM streamer_data.classifier;

-- name: add_totals
UPDATE streamer_data.classifier SET
    products = products + %(products)s,
    vocabulary = vocabulary + %(new_words)s - %(gone_words)s,
    last_word_id = last_word_id + %(new_words)s,
    last_category_id = (SELECT coalesce(max(id), 0) FROM streamer_data.categories),
    changes = changes + 1;

-- name: clear
-- TRUNCATE would block readers, who go on seeing the old counts until the commit.
DELETE FROM streamer_data.words;
DELETE FROM streamer_data.spellings;
DELETE FROM streamer_data.categories;
UPDATE streamer_data.classifier SET products = 0, vocabulary = 0;
