-- name: keys
-- One value rather than a row for each token, which costs the driver more than the hashing.
SELECT string_agg(streamer_data.search_key(token)::text, ' ' ORDER BY place)
FROM string_to_table(%(words)s, '|') WITH ORDINALITY t (token, place);

-- name: add
WITH added AS (
    INSERT INTO streamer_data.key_counts AS c (key, titles)
    SELECT unnest(%(key)s::integer[]), unnest(%(sign)s::integer[])
    ON CONFLICT (key) DO UPDATE SET titles = c.titles + excluded.titles
    RETURNING key, titles
)
SELECT array_agg(key) FROM added WHERE titles = 0;

-- name: delete
DELETE FROM streamer_data.key_counts WHERE key = ANY (ARRAY(SELECT unnest(%(keys)s::integer[])));

-- name: clear
-- TRUNCATE would block readers, who go on seeing the old counts until the commit.
DELETE FROM streamer_data.key_counts;
