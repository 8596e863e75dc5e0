-- name: has_products
SELECT EXISTS (TABLE streamer_data.catalogue);

-- name: same_products
SELECT t.place - 1, s.product_id, s.title, s.probability
FROM unnest(%(titles)s::text[]) WITH ORDINALITY t (title, place),
     streamer.same_product(t.title, %(k)s) WITH ORDINALITY s
ORDER BY t.place, s.ordinality;
