-- Which order `recommend` uses, and how good each list model is.

-- As in model/registry.py. The first two are the same for every user.
CREATE OR REPLACE FUNCTION streamer_data.list_models()
RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '{popular,recent,pairs,vectors,blend}'::text[];

-- `model` is NULL where the order is the chance of a click.
CREATE OR REPLACE VIEW streamer_data.list_order AS
SELECT CASE WHEN winner IS NULL OR pinned = 'clicks' THEN NULL
            WHEN NOT held_back ? pinned THEN pinned
            WHEN users_choose OR pinned IS NOT NULL THEN winner END AS model, *
FROM streamer_data.list_serving;

-- It changes with anything that a cycle of the lists would see. The classifier counts only changes of
-- labels, so hashes stand for which products there are, where, and which are not eligible.
CREATE OR REPLACE VIEW streamer_data.list_changes AS
SELECT ARRAY[
    t.changes, c.changes,
    (SELECT coalesce(sum(hashtext(concat(id, category))), 0) FROM streamer_data.catalogue),
    (SELECT coalesce(sum(hashtext(id)), 0) FROM streamer_data.ineligible_items)
] AS changes
FROM streamer_data.totals t, streamer_data.classifier c;

-- The row that holds for an item or a user, of those from the fits that serve. Callers inline these.
CREATE OR REPLACE FUNCTION streamer_data.item_list(fits int4multirange, id text)
RETURNS SETOF streamer_data.item_lists LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM streamer_data.item_lists WHERE item_id = id COLLATE "C" AND fit_id <@ fits
    ORDER BY fit_id DESC LIMIT 1
$$;

CREATE OR REPLACE FUNCTION streamer_data.user_list(fits int4multirange, id text)
RETURNS SETOF streamer_data.user_lists LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM streamer_data.user_lists WHERE user_id = id COLLATE "C" AND fit_id <@ fits
    ORDER BY fit_id DESC LIMIT 1
$$;

CREATE OR REPLACE VIEW streamer_data.list_reason AS
SELECT model AS list_model, pinned AS list_pinned,
       format('`recommend` orders by %s', coalesce('`' || model || '`', 'the chance of a click'))
       || CASE
           WHEN pinned IN ('clicks', model) THEN ', which is pinned.'
           WHEN winner IS NULL THEN format(
               ', until the worker has fitted %s to some likes.', coalesce('`' || pinned || '`', 'lists'))
           WHEN pinned IS NOT NULL
               THEN format(', since `%s` is pinned but held back. %s', pinned, held_back ->> pinned)
           WHEN users_choose THEN format(
               ', since users choose their items: %s. %s', users_choose_reason, winner_reason)
           ELSE format(', since the site chooses what is shown: %s.', users_choose_reason)
       END AS list_reason,
       fitted_at AS lists_fitted_at
FROM streamer_data.list_order;

CREATE OR REPLACE VIEW streamer.list_evaluations AS
SELECT run_id, finished_at, model, recall, ndcg, coverage, test_users, serving, command, protocol,
       note, coalesce(measured_at, finished_at) AS measured_at
FROM streamer_data.list_evaluations;

COMMENT ON VIEW streamer.list_evaluations IS
    'Each list model''s lists of 10 on held-out likes, for each cycle of the worker and each '
    '`streamer evaluate --lists`.';
COMMENT ON COLUMN streamer.list_evaluations.run_id IS
    'The run. Later runs have higher ids, which are not those of `model_runs`.';
COMMENT ON COLUMN streamer.list_evaluations.finished_at IS 'When the run ended.';
COMMENT ON COLUMN streamer.list_evaluations.model IS
    '`popular`, `recent`, `pairs`, `vectors` or `blend`.';
COMMENT ON COLUMN streamer.list_evaluations.recall IS
    'The share of a user''s held-out items that their list has, averaged over users.';
COMMENT ON COLUMN streamer.list_evaluations.ndcg IS
    'Normalised discounted cumulative gain: 1 where held-out items fill the top of every list.';
COMMENT ON COLUMN streamer.list_evaluations.coverage IS
    'The share of the training part''s items that are in some tested user''s list.';
COMMENT ON COLUMN streamer.list_evaluations.test_users IS 'Users in the test, new ones included.';
COMMENT ON COLUMN streamer.list_evaluations.serving IS
    'Whether `recommend` used this model once the run ended.';
COMMENT ON COLUMN streamer.list_evaluations.command IS '`work` or `evaluate`.';
COMMENT ON COLUMN streamer.list_evaluations.protocol IS
    '`time` (the latest tenth of the likes is the test) or `last` (each user''s last one).';
COMMENT ON COLUMN streamer.list_evaluations.note IS
    'Why the model is held back, or why it has no figures.';
COMMENT ON COLUMN streamer.list_evaluations.measured_at IS
    'When the figures were measured. A cycle that goes on from its last fit repeats earlier ones.';
