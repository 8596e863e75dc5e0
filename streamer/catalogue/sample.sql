-- name: categories
SELECT name, id, c.products, tokens, streamer_data.category_path(name, category_separator)
FROM streamer_data.categories c, streamer_data.classifier ORDER BY name;

-- name: products
-- Chosen by a hash of the title, so that equal titles go together and the choice is the same in
-- each run. A title so common that it would crowd out the others stays in the counts.
WITH chosen AS (
    SELECT place, category, hash, octet_length(title) + octet_length(description) AS bytes
    FROM streamer_data.labels, LATERAL (SELECT streamer_data.title_hash(title) AS hash) h
    WHERE hash - %(start)s BETWEEN 0 AND 2147483647 * %(share)s::double precision
), sized AS (
    SELECT *, count(*) OVER title AS title_products, sum(bytes) OVER title AS title_bytes
    FROM chosen WINDOW title AS (PARTITION BY hash)
), running AS (
    SELECT place, category, hash, sum(bytes) OVER (ORDER BY hash) AS bytes_so_far
    FROM sized WHERE title_products <= %(products)s / 50 AND title_bytes <= %(bytes)s / 50
)
SELECT r.hash, p.title, p.description, r.category, p.id, p.decided_by, streamer_data.head(p.title)
FROM running r,
     LATERAL (SELECT * FROM streamer_data.catalogue WHERE place = r.place OFFSET 0) p
WHERE r.bytes_so_far <= %(bytes)s;

-- name: word_products
SELECT string_agg(coalesce(w.products, 0)::text, ' ' ORDER BY wanted.place)
FROM string_to_table(%(words)s, '|') WITH ORDINALITY wanted (word, place)
LEFT JOIN LATERAL (SELECT products FROM streamer_data.words WHERE word = wanted.word OFFSET 0) w
    ON true;
