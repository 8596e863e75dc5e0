-- name: next
SELECT product_id, title, category, suggestions, probability,
       (SELECT categories FROM streamer.products WHERE product_id = q.product_id)
FROM streamer.review_queue q
WHERE coalesce(reason = %(reason)s, true) AND product_id <> ALL (%(passed)s::text[])
LIMIT 1;

-- name: names
SELECT category FROM streamer.category_priors ORDER BY products DESC, category;

-- name: set
SELECT streamer.set_category(%(id)s, %(categories)s::text[]);

-- name: delete
SELECT streamer.delete_product(%(id)s);

-- name: withdraw
SELECT streamer.set_category(%(id)s, NULL::text);
