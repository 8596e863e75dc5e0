-- name: next_hash
SELECT next_checked_hash FROM streamer_data.classifier;

-- name: remove
-- A product whose title has changed may still have a row under another hash.
DELETE FROM streamer_data.suspect_labels
WHERE streamer_data.title_hash(title) >= %(start)s AND streamer_data.title_hash(title) < %(end)s
   OR product_id IN (SELECT unnest(%(ids)s::text[]));
UPDATE streamer_data.classifier SET next_checked_hash = %(next)s;
