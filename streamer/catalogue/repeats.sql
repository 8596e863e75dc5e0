-- name: files
SELECT id FROM streamer_data.sources WHERE id = ANY (%(ids)s::integer[]) AND origin = 'file';

-- name: take_numbers
-- Returns the last of them. Only the holder of the classifier's lock comes here.
SELECT setval(
    'streamer_data.version_numbers', nextval('streamer_data.version_numbers') + %(count)s - 1
);

-- name: add
INSERT INTO streamer_data.repeated_versions (source_id, time_us, numbers)
SELECT source_id, time_us, range_agg(int8range(number, number + 1))
FROM unnest(%(source_id)s::integer[], %(time_us)s::bigint[], %(number)s::bigint[])
    AS named (source_id, time_us, number)
GROUP BY 1, 2;

-- name: last
SELECT DISTINCT ON (number) number, source_id, time_us
FROM streamer_data.repeated_versions, streamer_data.members(numbers * (
    SELECT range_agg(int8range(n, n + 1)) FROM unnest(%(numbers)s::bigint[]) n
)) number
WHERE time_us >= %(since_us)s
ORDER BY number, time_us DESC, source_id DESC;

-- name: first
WITH dropped AS (
    SELECT source_id, range_agg(int8range(number, number + 1)) AS numbers
    FROM unnest(%(number)s::bigint[], %(source_id)s::integer[]) AS given (number, source_id)
    GROUP BY 1
)
SELECT DISTINCT ON (number) number, r.source_id, r.time_us
FROM dropped d JOIN streamer_data.repeated_versions r ON r.source_id <> d.source_id,
     streamer_data.members(r.numbers * d.numbers) number
ORDER BY number, r.time_us, r.source_id;

-- name: forget
DELETE FROM streamer_data.repeated_versions WHERE source_id = %(source_id)s;
