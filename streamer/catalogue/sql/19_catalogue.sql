-- The products as every other part reads them: their table also holds deletions and outranked
-- versions. All of these are inlined into the query that reads them.

CREATE OR REPLACE FUNCTION streamer_data.listed(category text, more_categories text[])
RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN category IS NULL THEN '{}' ELSE array_prepend(category, more_categories) END;

-- Each live product. A plain example has no id, and an offer that waits has no category.
CREATE OR REPLACE VIEW streamer_data.catalogue AS
SELECT id, title, description, category, streamer_data.listed(category, more_categories) AS categories,
       decided_by, probability, available, expires_us, time_us, search_keys, ctid AS place
FROM streamer_data.products WHERE state = 'live';

-- What the word counts count: a row for each product and category. The model's own are left out.
CREATE OR REPLACE VIEW streamer_data.labels AS
SELECT id, title, description, unnest(categories) AS category, decided_by, place
FROM streamer_data.catalogue WHERE decided_by IN ('feed', 'person');

CREATE OR REPLACE FUNCTION streamer_data.on_offer(available boolean, expires_us bigint)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN available AND (expires_us IS NULL OR expires_us > (date_part('epoch', now()) * 1e6)::bigint);

CREATE OR REPLACE VIEW streamer_data.eligible AS
SELECT id, category, categories FROM streamer_data.catalogue
WHERE id IS NOT NULL AND streamer_data.on_offer(available, expires_us);

-- The first condition is that of the index products_doubtful. A person's deletion outlasts the
-- product's sources.
CREATE OR REPLACE VIEW streamer_data.ineligible_items AS
SELECT id FROM streamer_data.products
WHERE (state = 'deleted' OR state = 'live' AND (NOT available OR expires_us IS NOT NULL))
  AND (state = 'deleted' OR NOT streamer_data.on_offer(available, expires_us))
UNION ALL
SELECT id FROM streamer_data.product_edits e
WHERE categories IS NULL AND NOT EXISTS (SELECT FROM streamer_data.products WHERE id = e.id);

-- Whether a name is this category or one below it. Spaces around a level do not count.
CREATE OR REPLACE FUNCTION streamer_data.is_under(name text, category text, separator text)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN starts_with(name COLLATE "C", category) AND (
    length(name) = length(category)
    OR starts_with(substr(name, length(category) + 1) COLLATE "C", separator)
    OR starts_with(ltrim(substr(name, length(category) + 1)) COLLATE "C", separator)
);

CREATE OR REPLACE FUNCTION streamer_data.in_category(categories text[], category text, separator text)
RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY coalesce(categories, '{}') LOOP
        IF streamer_data.is_under(name, category, separator) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

-- Only a feed or a person gives several categories, so the table `categories` has their names.
CREATE OR REPLACE FUNCTION streamer_data.eligible_products(category text)
RETURNS TABLE (id text) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.id FROM streamer_data.eligible p
    WHERE p.category >= $1 COLLATE "C" AND p.category < ($1 || E'\U0010ffff') COLLATE "C"
      AND streamer_data.is_under(
          p.category, $1, (SELECT category_separator FROM streamer_data.classifier)
      )
    UNION ALL
    SELECT p.id FROM streamer_data.products p
    WHERE p.state = 'live' AND p.more_categories <> '{}' AND p.more_categories && ARRAY(
        SELECT c.name FROM streamer_data.categories c, streamer_data.classifier m
        WHERE c.name >= $1 COLLATE "C" AND c.name < ($1 || E'\U0010ffff') COLLATE "C"
          AND streamer_data.is_under(c.name, $1, m.category_separator)
    ) AND p.id IS NOT NULL AND streamer_data.on_offer(p.available, p.expires_us)
      AND NOT streamer_data.is_under(
          p.category, $1, (SELECT category_separator FROM streamer_data.classifier)
      )
$$;
