-- name: lock
-- This mode waits only for its own kind, and a role that can only read cannot take it.
LOCK streamer_data.sources IN SHARE UPDATE EXCLUSIVE MODE;

-- name: add
INSERT INTO streamer_data.sources (name, kind, origin, positive_rating, cluster_id, topic_id)
VALUES (%(name)s, %(kind)s, %(origin)s, %(positive_rating)s, %(cluster_id)s, %(topic_id)s)
RETURNING id;

-- name: update
UPDATE streamer_data.sources
SET name = %(name)s, positive_rating = %(positive_rating)s, cluster_id = %(cluster_id)s,
    topic_id = %(topic_id)s
WHERE id = %(id)s;

-- name: set_maps_category
-- A rebuild may hold the row. It then retires this source.
UPDATE streamer_data.sources SET maps_category = %(mapped)s WHERE id IN (
    SELECT id FROM streamer_data.sources WHERE id = %(id)s AND maps_category <> %(mapped)s
    FOR NO KEY UPDATE SKIP LOCKED
);

-- name: current_topics
SELECT id, name, kind, origin, positive_rating, cluster_id, topic_id
FROM streamer_data.sources WHERE origin = 'topic' AND retired_at IS NULL;

-- name: by_id
SELECT id, name, kind, origin, positive_rating, cluster_id, topic_id
FROM streamer_data.sources WHERE id = %(id)s;

-- name: positions
SELECT source_id, partition, next_offset, nullif(leader_epoch, -1)
FROM streamer_data.offsets WHERE source_id = ANY(%(ids)s::integer[]);

-- name: counted_records
SELECT coalesce(sum(counted), 0) FROM streamer_data.offsets;

-- name: start_offsets
-- Looking first means never waiting for a writer that holds the row.
INSERT INTO streamer_data.offsets (source_id, partition, next_offset, start_unknown)
SELECT source_id, partition, coalesce(next_offset, 0), next_offset IS NULL
FROM unnest(%(source_ids)s::integer[], %(partitions)s::integer[], %(offsets)s::bigint[])
    AS given(source_id, partition, next_offset)
WHERE NOT EXISTS (
    SELECT FROM streamer_data.offsets o
    WHERE (o.source_id, o.partition) = (given.source_id, given.partition)
) AND EXISTS (
    -- A source that was taken back must never have a position again.
    SELECT FROM streamer_data.sources s
    WHERE s.id = given.source_id AND s.retired_at IS NULL FOR SHARE
)
ON CONFLICT DO NOTHING;

-- name: settle_starts
UPDATE streamer_data.offsets o SET next_offset = given.next_offset, start_unknown = false
FROM unnest(%(source_ids)s::integer[], %(partitions)s::integer[], %(offsets)s::bigint[])
    AS given(source_id, partition, next_offset)
WHERE (o.source_id, o.partition) = (given.source_id, given.partition) AND o.start_unknown;

-- name: add_epoch
UPDATE streamer_data.offsets SET leader_epoch = %(epoch)s
WHERE (source_id, partition) IN (
    SELECT source_id, partition FROM streamer_data.offsets
    WHERE (source_id, partition, next_offset) = (%(source_id)s, %(number)s, %(offset)s)
    FOR UPDATE SKIP LOCKED
);

-- name: backdate_products
-- Of a partition's versions of a product, the highest offset wins. Every writer of products locks
-- the classifier's row first.
SELECT FROM streamer_data.classifier FOR UPDATE;
UPDATE streamer_data.products p SET "offset" = given.next_offset - 1
FROM unnest(%(source_ids)s::integer[], %(partitions)s::integer[], %(offsets)s::bigint[])
    AS given(source_id, partition, next_offset)
WHERE (p.source_id, p.partition) = (given.source_id, given.partition)
  AND p."offset" >= given.next_offset;

-- name: replace_offset
UPDATE streamer_data.offsets
SET next_offset = %(new)s, leader_epoch = NULL, start_unknown = false, updated_at = now()
WHERE (source_id, partition, next_offset) = (%(source_id)s, %(number)s, %(old)s);

-- name: retire
UPDATE streamer_data.sources SET retired_at = coalesce(retired_at, now()) WHERE id = %(id)s;
DELETE FROM streamer_data.end_offsets WHERE source_id = %(id)s;

-- name: pass_event_ids
UPDATE streamer_data.event_ids SET source_id = %(new)s WHERE source_id = %(old)s;
