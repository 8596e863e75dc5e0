-- name: lock
-- A new language, new functions or a new major version of PostgreSQL can all change the tokens.
SELECT language, tokeniser, concat_ws(' ',
    language,
    current_setting('server_version_num')::integer / 10000,
    (SELECT encode(sha256(convert_to(string_agg(prosrc, '' ORDER BY proname), 'UTF8')), 'hex')
     FROM pg_catalog.pg_proc
     WHERE pronamespace = 'streamer_data'::regnamespace
       AND proname IN ('fold', 'spaced_words', 'stem', 'all_tokens',
                       'spell_plus', 'search_key', 'title_keys'))
) AS current_tokeniser
FROM streamer_data.classifier FOR UPDATE;

-- name: set_tokeniser
UPDATE streamer_data.classifier SET tokeniser = %(tokeniser)s;

-- name: separator
SELECT category_separator FROM streamer_data.classifier;

-- name: renamed
SELECT name, new FROM unnest(%(names)s::text[]) name, streamer_data.renamed(name) new
WHERE new <> name AND EXISTS (TABLE streamer_data.renames);

-- name: has_own_assignments
SELECT EXISTS (TABLE streamer_data.own_assignments);

-- name: own_assignments
SELECT given.row
FROM unnest(%(row)s::integer[], %(id)s::text[], %(category)s::text[], %(time_us)s::bigint[])
    AS given (row, id, category, time_us)
WHERE EXISTS (
    SELECT FROM streamer_data.own_assignments
    WHERE id = given.id AND category = given.category
      AND decided_at <= streamer_data.instant(given.time_us) OFFSET 0
);

-- name: of_ids
COPY (
    SELECT v.* FROM unnest(%(ids)s::text[]) wanted,
         LATERAL (SELECT * FROM streamer_data.version_rows WHERE id = wanted OFFSET 0) v
) TO STDOUT CSV;

-- name: at_places
COPY (
    SELECT v.* FROM unnest(%(places)s::tid[]) wanted,
         LATERAL (SELECT * FROM streamer_data.version_rows WHERE place = wanted OFFSET 0) v
) TO STDOUT CSV;

-- name: edits
-- Polars would take some unquoted ids for the start of a compressed file.
COPY (
    SELECT DISTINCT e.id, to_jsonb(e.categories) FROM unnest(%(ids)s::text[]) wanted,
         LATERAL (SELECT * FROM streamer_data.product_edits WHERE id = wanted OFFSET 0) e
    WHERE EXISTS (TABLE streamer_data.product_edits)
) TO STDOUT (FORMAT csv, FORCE_QUOTE *);

-- name: remove
DELETE FROM streamer_data.products WHERE ctid = ANY (ARRAY(SELECT unnest(%(places)s::tid[])));

-- name: follow
SELECT streamer_data.queue_offers(%(waiting)s::text[]), streamer_data.announce(%(announced)s::text[]);

-- name: hand_on_removals
-- What a snapshot removed, the next one of its name would have removed in its place.
WITH own AS (
    DELETE FROM streamer_data.snapshots WHERE source_id = %(source_id)s RETURNING name
), heir AS (
    SELECT min(s.source_id) AS source_id FROM streamer_data.snapshots s JOIN own USING (name)
    WHERE s.source_id > %(source_id)s AND s.finished
)
UPDATE streamer_data.products p SET source_id = heir.source_id FROM heir
WHERE heir.source_id IS NOT NULL AND p.source_id = %(source_id)s
  AND p.category IS NULL AND p.feed_categories IS NULL
  AND NOT EXISTS (
      SELECT FROM streamer_data.products WHERE id = p.id AND source_id = heir.source_id
  );

-- name: open_source
-- A source's own rows, and those that may hold only because it repeated them.
DECLARE product_rows NO SCROLL CURSOR FOR
SELECT ctid::text, id FROM streamer_data.products p
WHERE source_id = %(source_id)s OR number <@ (
    SELECT range_agg(numbers) FROM streamer_data.repeated_versions WHERE source_id = %(source_id)s
) AND EXISTS (SELECT FROM streamer_data.products WHERE id = p.id AND state = 'outranked' OFFSET 0);

-- name: open_all
DECLARE product_rows NO SCROLL CURSOR FOR SELECT ctid::text, id FROM streamer_data.products;

-- name: next_rows
FETCH %(count)s FROM product_rows;

-- name: close_rows
CLOSE product_rows;
