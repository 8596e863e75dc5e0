-- Public views and functions only. A list that `most` cuts gives its whole length as `total`.

-- name: rates
SELECT extract(epoch FROM sampled_at)::float8 AS time, sum(counted / seconds) AS counted,
       sum(rejected / seconds) AS rejected, sum(lag)::bigint AS lag, max(seconds) AS seconds
FROM streamer.ingest_rates WHERE sampled_at > now() - interval '30 min'
GROUP BY sampled_at ORDER BY sampled_at;

-- name: clicks_cycles
-- The oldest cycles of the last `days`, each with the newest of all.
SELECT run_id, (SELECT run_id FROM streamer.serving_model) AS newest FROM streamer.model_runs
WHERE command = 'work' AND state = 'finished'
  AND finished_at > now() - make_interval(days => %(days)s)
ORDER BY finished_at LIMIT %(most)s;

-- name: clicks_history
-- An id that is no finished cycle stands for the next that is.
SELECT extract(epoch FROM e.finished_at)::float8 AS time, model, auc, auc_low, auc_high, e.serving,
       e.protocol, CASE WHEN e.serving THEN concat_ws(' ', r.note, e.note) END AS note
FROM streamer.evaluations e JOIN streamer.model_runs r USING (run_id)
WHERE run_id = ANY(ARRAY(
    SELECT (SELECT min(run_id) FROM streamer.model_runs
            WHERE run_id >= id AND command = 'work' AND state = 'finished')
    FROM unnest(%(run_ids)s::bigint[]) AS id
))
ORDER BY e.finished_at, model, e.serving, auc NULLS FIRST;

-- name: roc
SELECT model, parameters, false_positive_rate AS x, true_positive_rate AS y
FROM streamer.roc_points WHERE run_id = %(run_id)s ORDER BY x, y;

-- name: calibration
SELECT model, parameters, predicted AS x, observed AS y, events
FROM streamer.calibration_points WHERE run_id = %(run_id)s ORDER BY x;

-- name: lists_cycles
-- Every cycle that measured has one row for `popular`. With `=`, the planner would shun the index.
SELECT run_id, (SELECT max(run_id) FROM streamer.list_evaluations WHERE command = 'work') AS newest
FROM streamer.list_evaluations
WHERE command = 'work' AND model = 'popular' AND measured_at >= finished_at
  AND finished_at > now() - make_interval(days => %(days)s)
ORDER BY finished_at LIMIT %(most)s;

-- name: lists_history
SELECT extract(epoch FROM finished_at)::float8 AS time, model, ndcg, serving, protocol
FROM streamer.list_evaluations
WHERE run_id = ANY(%(run_ids)s::integer[]) AND command = 'work' ORDER BY finished_at, model;

-- name: top_items
SELECT item_id, events, positives, probability,
       positives::float8 / (SELECT positives FROM streamer.totals) AS share,
       events::float8 / (SELECT nullif(events, 0) FROM streamer.totals) AS event_share
FROM (
    SELECT * FROM streamer.item_probabilities WHERE positives > 0
    ORDER BY positives DESC, item_id LIMIT %(most)s
) AS top;

-- name: trending_until
-- A log of the past, or a stream that has stopped, is shown at its own end.
SELECT CASE WHEN past THEN stream_time + interval '1 microsecond' ELSE now() END AS until, past
FROM streamer.stream_clock, coalesce(stream_time < now() - interval '30 min', false) AS past;

-- name: trending
SELECT * FROM streamer.trending(('1 ' || %(period)s)::interval, 20, until => %(until)s);

-- name: heavy_users
SELECT *, count(*) OVER () AS total FROM streamer.heavy_users
ORDER BY withheld_positives DESC, withheld_events DESC, user_id LIMIT %(most)s;

-- name: context_rates
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY field ORDER BY events DESC, value) AS place,
           count(*) OVER (PARTITION BY field) AS total
    FROM streamer.context_rates WHERE events + positives > 0
) AS rates
WHERE place <= %(most)s ORDER BY field, place;

-- name: titles
SELECT product_id, title FROM streamer.products WHERE product_id = ANY(%(ids)s::text[]);

-- name: some_users
SELECT user_id FROM (SELECT * FROM streamer.user_probabilities LIMIT 2000) AS few
ORDER BY positives DESC, user_id LIMIT 3;

-- name: some_items
SELECT item_id FROM (SELECT * FROM streamer.item_probabilities LIMIT 2000) AS few
ORDER BY positives DESC, item_id LIMIT 3;

-- name: categories_cycles
SELECT run_id, (SELECT max(run_id) FROM streamer.category_evaluations) AS newest
FROM streamer.category_evaluations WHERE finished_at > now() - make_interval(days => %(days)s)
ORDER BY finished_at LIMIT %(most)s;

-- name: categories_history
SELECT extract(epoch FROM finished_at)::float8 AS time, top1, top3
FROM streamer.category_evaluations
WHERE run_id = ANY(%(run_ids)s::bigint[]) AND top1 IS NOT NULL ORDER BY finished_at;

-- name: weakest_categories
-- A category with a handful of test products is weak by chance, so those come last.
SELECT category, test_products, f1, recall, top3, count(*) OVER () AS total,
       count(*) FILTER (WHERE test_products < 5) OVER () AS barely_tested
FROM streamer.category_metrics WHERE run_id = %(run_id)s AND test_products > 0
ORDER BY test_products < 5, f1, category LIMIT %(most)s;

-- name: confusions
SELECT category, predicted, products, share FROM streamer.category_confusions
WHERE run_id = %(run_id)s ORDER BY products DESC, category, predicted;

-- name: review_queue
SELECT *, (SELECT count(*) FROM streamer.review_queue) AS total
FROM streamer.review_queue LIMIT %(most)s;

-- name: best_category
SELECT category, probability FROM streamer.best_category(%(title)s);

-- name: same_product
SELECT product_id AS item_id, title, probability FROM streamer.same_product(%(title)s, 5);

-- name: classified
SELECT category, probability FROM streamer.classify(%(title)s);

-- name: evidence
SELECT category, token, evidence FROM streamer.explain(%(title)s)
WHERE token IS NOT NULL ORDER BY evidence DESC, token;

-- name: user
SELECT events, positives FROM streamer.user_probabilities WHERE user_id = %(user_id)s;

-- name: similar
SELECT item_id, score FROM streamer.similar_items(%(item_id)s, 8);

-- name: ranked
SELECT item_id, score
FROM streamer.rank_items(%(user_id)s, %(items)s::text[], nullif(%(context)s::jsonb, '{}'));

-- name: recommended
SELECT item_id, score FROM streamer.recommend(%(user_id)s, 8);
