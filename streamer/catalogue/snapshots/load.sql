-- name: members
-- The products of a snapshot that no record has deleted, each with its present title.
COPY (
    SELECT id, title, (feed <> '{}')::text FROM streamer_data.versions
    WHERE state <> 'outranked' AND feed IS NOT NULL
      AND id IN (SELECT id FROM streamer_data.snapshot_members(ARRAY[%(name)s]))
) TO STDOUT (FORMAT csv, FORCE_QUOTE *);

-- name: elsewhere
WITH others AS (SELECT DISTINCT name FROM streamer_data.snapshots WHERE name <> %(name)s)
SELECT id FROM streamer_data.snapshot_members(ARRAY(TABLE others))
WHERE id IN (SELECT unnest(%(ids)s::text[])) AND EXISTS (TABLE others);

-- name: open_load
-- The sources of a name's last load, unless it is finished and other products have come since.
SELECT s.source_id FROM streamer_data.snapshots s
WHERE load = (SELECT max(load) FROM streamer_data.snapshots WHERE name = %(name)s) AND NOT (
    finished AND (
        SELECT o.source_id
        FROM streamer_data.offsets o JOIN streamer_data.sources ON id = o.source_id
        WHERE kind = 'products' AND counted > 0 ORDER BY o.updated_at DESC LIMIT 1
    ) NOT IN (SELECT source_id FROM streamer_data.snapshots WHERE load = s.load)
)
ORDER BY 1;

-- name: add
INSERT INTO streamer_data.snapshots (source_id, load, name)
SELECT unnest(%(ids)s::integer[]), (%(ids)s::integer[])[1], %(name)s;

-- name: lock_offsets
SELECT next_offset FROM streamer_data.offsets WHERE source_id = ANY (%(ids)s::integer[])
ORDER BY source_id FOR UPDATE;

-- name: has_later
SELECT EXISTS (SELECT FROM streamer_data.snapshots WHERE name = %(name)s AND source_id > %(id)s);

-- name: finish
UPDATE streamer_data.snapshots
SET finished = true, spared = CASE WHEN source_id = load THEN %(spared)s::text[] ELSE '{}' END
WHERE source_id = ANY (%(ids)s::integer[]);
