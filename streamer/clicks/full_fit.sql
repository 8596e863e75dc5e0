-- name: drop
DELETE FROM streamer_data.full_fit;

-- name: drop_if_taken_back
-- Its test has rows of the users who have been forgotten since, and of sources taken back.
DELETE FROM streamer_data.full_fit
WHERE forgotten_until IS DISTINCT FROM (SELECT max(forgotten_at) FROM streamer_data.forgotten_users)
   OR retractions <> (SELECT retractions FROM streamer_data.totals);

-- name: write_test
COPY streamer_data.full_fit (tested) FROM STDIN (FORMAT binary);

-- name: describe
UPDATE streamer_data.full_fit
SET fit = %(fit)s, conditions = %(conditions)s, forgotten_until = %(forgotten_until)s,
    retractions = %(retractions)s;

-- name: read
SELECT fit FROM streamer_data.full_fit
WHERE conditions = %(conditions)s AND retractions = %(retractions)s
  AND forgotten_until IS NOT DISTINCT FROM %(forgotten_until)s;

-- name: read_test
COPY (SELECT tested FROM streamer_data.full_fit) TO STDOUT (FORMAT binary);

-- name: context_fields
SELECT count(DISTINCT field) FROM streamer_data.context_counts;
