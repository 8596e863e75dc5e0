-- name: categories
SELECT name, id, products, tokens FROM streamer_data.categories ORDER BY name;

-- name: products
-- Chosen by a hash of the title, so that equal titles go together and the choice is the same in
-- each run. A title so common that it would crowd out the others stays in the counts.
WITH chosen AS (
    SELECT place, category, hash, octet_length(title) + octet_length(description) AS bytes
    FROM streamer_data.labels,
         LATERAL (
             SELECT hashtext(replace(lower(title COLLATE "C"), ' ', '')) & 2147483647 AS hash
         ) h
    WHERE hash <= 2147483647 * %(share)s::double precision
), sized AS (
    SELECT *, count(*) OVER title AS title_products, sum(bytes) OVER title AS title_bytes
    FROM chosen WINDOW title AS (PARTITION BY hash)
), running AS (
    SELECT place, category, hash, sum(bytes) OVER (ORDER BY hash) AS bytes_so_far
    FROM sized WHERE title_products <= %(products)s / 50 AND title_bytes <= %(bytes)s / 50
)
SELECT r.hash, p.title, p.description, r.category
FROM running r,
     LATERAL (SELECT * FROM streamer_data.products WHERE ctid = r.place OFFSET 0) p
WHERE r.bytes_so_far <= %(bytes)s;

-- name: counts
SELECT w.word, array_to_string(w.category_ids, ','), array_to_string(w.counts, ',')
FROM string_to_table(%(words)s, '|') wanted,
     LATERAL (SELECT * FROM streamer_data.words WHERE word = wanted OFFSET 0) w;

-- name: word_products
SELECT string_agg(w.products::text, ' ' ORDER BY wanted.place)
FROM string_to_table(%(words)s, '|') WITH ORDINALITY wanted (word, place),
     LATERAL (SELECT products FROM streamer_data.words WHERE word = wanted.word OFFSET 0) w;
