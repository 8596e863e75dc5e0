-- name: landmarks
SELECT array_agg(v.size_bytes), array_agg(f.head_digest) || array_agg(f.tail_digest),
    bool_or(f.mapped_before IS NOT NULL)
FROM streamer_data.files f
JOIN streamer_data.sources s ON s.id = f.source_id
JOIN streamer_data.file_versions v USING (source_id)
WHERE s.kind = ANY (%(kinds)s) AND s.retired_at IS NULL;

-- name: loaded
-- With `digests`, it leaves out the many loads that have nothing in common with that content.
SELECT f.source_id, s.name, f.path, f.mapping, f.head_digest, f.tail_digest, f.mapped_before,
    array_agg(v.size_bytes) AS sizes, array_agg(v.digest) AS digests
FROM streamer_data.files f
JOIN streamer_data.sources s ON s.id = f.source_id
JOIN streamer_data.file_versions v USING (source_id)
WHERE s.kind = ANY (%(kinds)s) AND s.retired_at IS NULL AND (
    %(digests)s::bytea[] IS NULL
    OR f.source_id IN (
        SELECT source_id FROM streamer_data.file_versions WHERE digest = ANY (%(digests)s::bytea[])
    )
    OR f.path = nullif(%(path)s, '')
    OR f.head_digest = ANY (%(edges)s::bytea[]) OR f.tail_digest = ANY (%(edges)s::bytea[])
    OR position(%(first_rows)s::bytea IN f.head_digest || f.tail_digest) > 0
    OR position(%(last_line)s::bytea IN substr(f.tail_digest, length(f.tail_digest) - 1)) > 0
)
GROUP BY f.source_id, s.name
ORDER BY f.loaded_at DESC;

-- name: save
INSERT INTO streamer_data.files (source_id, path, mapping, head_digest, tail_digest)
VALUES (%(source_id)s, %(path)s, %(mapping)s, %(head)s, %(tail)s)
ON CONFLICT (source_id) DO UPDATE
SET path = excluded.path, head_digest = excluded.head_digest, tail_digest = excluded.tail_digest,
    loaded_at = now();
INSERT INTO streamer_data.file_versions VALUES (%(source_id)s, %(size_bytes)s, %(digest)s);

-- name: save_topic
UPDATE streamer_data.files SET topic = %(topic)s WHERE source_id = %(source_id)s;

-- name: topic
SELECT topic, mapped_before FROM streamer_data.files WHERE source_id = %(source_id)s;

-- name: ids_are_remembered
SELECT (SELECT count(*) FROM streamer_data.event_keys WHERE source_id = %(source_id)s)
    >= (SELECT sum(counted) FROM streamer_data.offsets WHERE source_id = %(source_id)s);
