-- name: new_run
SELECT nextval('streamer_data.list_runs');

-- name: add_evaluation
INSERT INTO streamer_data.list_evaluations (
    run_id, finished_at, model, recall, ndcg, coverage, test_users, serving, command, protocol, note
)
SELECT %(run_id)s, now(), %(model)s, %(recall)s, %(ndcg)s, %(coverage)s, %(test_users)s,
       model IS NOT DISTINCT FROM %(model)s, %(command)s, %(protocol)s, %(note)s
FROM streamer_data.list_order;

-- name: carry_run
INSERT INTO streamer_data.list_evaluations (
    run_id, finished_at, model, recall, ndcg, coverage, test_users, serving, command, protocol, note,
    measured_at
)
SELECT %(run_id)s, now(), e.model, recall, ndcg, coverage, test_users,
       e.model IS NOT DISTINCT FROM o.model, command, protocol, note, finished_at
FROM streamer_data.list_order o JOIN streamer_data.list_evaluations e ON e.run_id = lower(o.fits);

-- name: evaluations
SELECT * FROM streamer.list_evaluations WHERE run_id = %(run_id)s ORDER BY ndcg DESC, model;
