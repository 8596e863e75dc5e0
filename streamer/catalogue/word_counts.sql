-- name: categories
SELECT name, id FROM streamer_data.categories WHERE name = ANY (%(name)s::text[]);

-- name: free_category_ids
SELECT streamer_data.free_category_ids(%(count)s);

-- name: counts
COPY (SELECT * FROM streamer_data.packed_counts(string_to_array(%(words)s, '|')))
TO STDOUT (FORMAT binary);

-- name: replace_words
SELECT streamer_data.replace_words(
    %(place)s::tid[], %(products)s::bigint[], %(entropy)s::double precision[],
    %(category_ids)s::text[], %(counts)s::text[], %(gone)s::tid[]
);

-- name: add_to_categories
SELECT streamer_data.add_to_categories(
    %(id)s::integer[], %(category)s::text[], %(sign)s::bigint[], %(count)s::bigint[]
);

-- name: add_to_spellings
SELECT streamer_data.add_to_spellings(
    %(word)s::text[], %(spelling)s::text[], %(products)s::bigint[]
);

-- name: add_to_totals
SELECT streamer_data.add_to_totals(%(products)s, %(words)s);

-- name: clear
-- TRUNCATE would block readers, who go on seeing the old counts until the commit.
DELETE FROM streamer_data.words;
DELETE FROM streamer_data.spellings;
DELETE FROM streamer_data.categories;
UPDATE streamer_data.classifier SET products = 0, vocabulary = 0;
