-- name: read
SELECT began_at, retractions, forgotten_until, settings, item_ids, basis, ineligible_ids, likes,
       new_share, waiting_share
FROM streamer_data.list_start;

-- name: first_recent
-- The top of `recent` at the fit from nothing, and the NDCG that was measured for it then.
SELECT c.item_ids[:100], coalesce(e.ndcg, 0)
FROM streamer_data.list_serving s
JOIN streamer_data.common_lists c ON c.fit_id = lower(s.fits) AND c.name = 'recent' AND c.category = ''
JOIN streamer_data.list_evaluations e ON e.run_id = lower(s.fits) AND e.model = 'recent';

-- name: save
DELETE FROM streamer_data.list_start;
INSERT INTO streamer_data.list_start (
    began_at, retractions, forgotten_until, settings, item_ids, basis, ineligible_ids, likes
) VALUES (
    %(began_at)s, %(retractions)s, %(forgotten_until)s, %(settings)s, %(item_ids)s::text[], %(basis)s,
    %(ineligible_ids)s::text[], %(likes)s
);

-- name: advance
UPDATE streamer_data.list_start SET new_share = %(new_share)s, waiting_share = %(waiting_share)s;
