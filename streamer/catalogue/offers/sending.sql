-- name: due
SELECT assignments_topic FROM streamer_data.classifier
WHERE (SELECT min(number) FROM streamer_data.unsent_assignments) IS NOT NULL;

-- name: lock
SELECT FROM streamer_data.sending FOR UPDATE;

-- name: try_lock
SELECT FROM streamer_data.sending FOR UPDATE SKIP LOCKED;

-- name: unsent
SELECT * FROM (
    SELECT DISTINCT ON (id) number, id, value
    FROM (SELECT * FROM streamer_data.unsent_assignments ORDER BY number LIMIT %(most)s) oldest
    WHERE %(topic)s = (SELECT assignments_topic FROM streamer_data.classifier)
    ORDER BY id, number
) firsts
ORDER BY number;

-- name: sent
DELETE FROM streamer_data.unsent_assignments WHERE number = ANY (%(numbers)s::bigint[]);
UPDATE streamer_data.sending SET error = NULL WHERE error IS NOT NULL;

-- name: fail
UPDATE streamer_data.sending SET error = %(error)s
WHERE ctid IN (SELECT ctid FROM streamer_data.sending FOR UPDATE SKIP LOCKED);

-- name: repeat
-- A sender that was frozen has lost its turn, and its messages may have followed newer ones.
SELECT FROM streamer_data.classifier FOR UPDATE;
SELECT streamer_data.announce(ARRAY(
    SELECT unnest(%(ids)s::text[]) EXCEPT SELECT id FROM streamer_data.unsent_assignments
));
