CREATE OR REPLACE VIEW streamer.products AS
SELECT id AS product_id, title, category, categories, probability, decided_by, available,
       streamer_data.instant(expires_us) AS expires_at, streamer_data.instant(time_us) AS updated_at
FROM streamer_data.catalogue WHERE id IS NOT NULL;

COMMENT ON VIEW streamer.products IS
    'The current version of each product that has an id, offers included, as of the last commit.';
COMMENT ON COLUMN streamer.products.product_id IS 'Its id, which interactions give as their item.';
COMMENT ON COLUMN streamer.products.title IS 'Its title.';
COMMENT ON COLUMN streamer.products.category IS
    'The first of its categories; NULL for an offer that is not placed.';
COMMENT ON COLUMN streamer.products.categories IS 'All its categories, in the order given.';
COMMENT ON COLUMN streamer.products.probability IS
    'The chance that the model''s category is right; NULL unless the model decided.';
COMMENT ON COLUMN streamer.products.decided_by IS
    'feed, person or model; NULL for an offer that is not placed.';
COMMENT ON COLUMN streamer.products.available IS 'False only if its record says so.';
COMMENT ON COLUMN streamer.products.expires_at IS 'When it stops being on offer; NULL for never.';
COMMENT ON COLUMN streamer.products.updated_at IS
    'The version''s own time, else its Kafka timestamp, else when a file first brought it.';

-- Each part is sorted by itself, so that the first rows come without reading the others.
CREATE OR REPLACE VIEW streamer.review_queue AS
(
    SELECT id AS product_id, title, NULL::text COLLATE "C" AS category, suggestions, probability,
           'unsure' AS reason
    FROM streamer_data.waiting_offers WHERE probability IS NOT NULL ORDER BY probability DESC
) UNION ALL (
    SELECT p.id, p.title, s.category COLLATE "C", s.suggestions COLLATE "C", s.probability, 'suspect'
    FROM (TABLE streamer_data.suspect_labels ORDER BY probability DESC) s, LATERAL (
        SELECT * FROM streamer_data.catalogue WHERE id = s.product_id COLLATE "C" OFFSET 0
    ) p
    WHERE p.decided_by = 'feed' AND p.title = s.title AND s.category COLLATE "C" = ANY (p.categories)
    ORDER BY s.probability DESC
)
ORDER BY probability DESC;

COMMENT ON VIEW streamer.review_queue IS
    'The products that a person should look at, the surest suggestion first. An edit settles one.';
COMMENT ON COLUMN streamer.review_queue.product_id IS 'The product.';
COMMENT ON COLUMN streamer.review_queue.title IS 'Its title.';
COMMENT ON COLUMN streamer.review_queue.category IS 'The category in doubt; NULL for an offer.';
COMMENT ON COLUMN streamer.review_queue.suggestions IS 'Up to three categories, best first.';
COMMENT ON COLUMN streamer.review_queue.probability IS
    'The chance that the first suggestion is right; 0 if there is none.';
COMMENT ON COLUMN streamer.review_queue.reason IS
    'unsure: an offer that the model could not place. suspect: a feed''s category that looks wrong.';

CREATE OR REPLACE FUNCTION streamer_data.keep_product_counts()
RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO streamer_data.product_counts AS c
    SELECT TG_ARGV[0]::integer * count(*), source_id, coalesce(decided_by, '')
    FROM changed WHERE state = 'live' GROUP BY 2, 3
    ON CONFLICT (source_id, decided_by) DO UPDATE SET products = c.products + excluded.products;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER count_inserted AFTER INSERT ON streamer_data.products
REFERENCING NEW TABLE changed EXECUTE FUNCTION streamer_data.keep_product_counts('1');
CREATE OR REPLACE TRIGGER count_updated AFTER UPDATE ON streamer_data.products
REFERENCING NEW TABLE changed EXECUTE FUNCTION streamer_data.keep_product_counts('1');
CREATE OR REPLACE TRIGGER uncount_updated AFTER UPDATE ON streamer_data.products
REFERENCING OLD TABLE changed EXECUTE FUNCTION streamer_data.keep_product_counts('-1');
CREATE OR REPLACE TRIGGER uncount_deleted AFTER DELETE ON streamer_data.products
REFERENCING OLD TABLE changed EXECUTE FUNCTION streamer_data.keep_product_counts('-1');

CREATE OR REPLACE VIEW streamer.product_totals AS
SELECT coalesce(sum(products), 0)::bigint AS products,
       coalesce(sum(products) FILTER (WHERE decided_by = 'feed'), 0)::bigint AS from_feeds,
       coalesce(sum(products) FILTER (WHERE decided_by = 'person'), 0)::bigint AS by_people,
       coalesce(sum(products) FILTER (WHERE decided_by = 'model'), 0)::bigint AS placed,
       coalesce(sum(products) FILTER (WHERE decided_by = ''), 0)::bigint AS waiting
FROM streamer_data.product_counts;

COMMENT ON VIEW streamer.product_totals IS
    'One row: the products, by who decided their category. It reads counters, not the products.';
COMMENT ON COLUMN streamer.product_totals.products IS 'All of them, plain examples included.';
COMMENT ON COLUMN streamer.product_totals.from_feeds IS 'Those whose record gave the category.';
COMMENT ON COLUMN streamer.product_totals.by_people IS 'Those whose category a person set.';
COMMENT ON COLUMN streamer.product_totals.placed IS 'Offers that the model placed.';
COMMENT ON COLUMN streamer.product_totals.waiting IS 'Offers that have no category yet.';
