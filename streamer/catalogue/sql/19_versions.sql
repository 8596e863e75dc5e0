-- What the writers of products read.

CREATE OR REPLACE FUNCTION streamer_data.members(numbers int8multirange)
RETURNS SETOF bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT generate_series(lower(span), upper(span) - 1) FROM unnest(numbers) span
$$;

-- Every stored version. `feed` has its record's categories, and is NULL in a deletion.
CREATE OR REPLACE VIEW streamer_data.versions AS
SELECT source_id, partition, "offset", time_us, id, title, description, available, expires_us, key,
       number, state, decided_by, probability, ctid AS place,
       coalesce(feed_categories, nullif(streamer_data.listed(category, more_categories), '{}')) AS feed,
       streamer_data.listed(category, more_categories) AS categories
FROM streamer_data.products;

-- The same as versions.py reads them, in the order of its VERSIONS.
CREATE OR REPLACE VIEW streamer_data.version_rows AS
SELECT source_id, partition, "offset", time_us, id, title, description, to_json(feed) AS feed,
       available::text, expires_us, replace(key::text, '-', '') AS key, NULL AS timed, number, place,
       state, to_json(categories) AS categories, decided_by, probability
FROM streamer_data.versions;

-- The ids that these snapshots have had since their last finished load began. One may repeat.
CREATE OR REPLACE FUNCTION streamer_data.snapshot_members(names text[])
RETURNS TABLE (id text) LANGUAGE sql STABLE SET jit = off AS $$
    WITH loads AS (
        SELECT source_id, spared FROM streamer_data.snapshots s
        WHERE name = ANY (names) AND load >= ALL (
            SELECT load FROM streamer_data.snapshots WHERE name = s.name AND finished
        )
    )
    SELECT id FROM streamer_data.versions
    WHERE feed IS NOT NULL AND EXISTS (TABLE loads) AND (
        source_id IN (SELECT source_id FROM loads) OR number <@ (
            SELECT range_agg(numbers) FROM streamer_data.repeated_versions JOIN loads USING (source_id)
        )
    )
    UNION ALL
    SELECT unnest(spared) FROM loads
$$;
