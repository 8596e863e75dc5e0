-- name: add_reader
INSERT INTO streamer_data.readers
SELECT rolname, %(edits)s FROM pg_roles WHERE rolname::text = %(role)s
ON CONFLICT (role) DO UPDATE SET edits = excluded.edits;

-- name: revoke_edits
SELECT format('REVOKE EXECUTE ON FUNCTION %%s FROM %%I', identity, rolname)
FROM streamer_data.readers JOIN pg_roles ON rolname = role, streamer_data.edit_functions
WHERE role = %(role)s AND edits;

-- name: admit
SELECT format(
    'GRANT CONNECT ON DATABASE %%1$I TO %%2$I; GRANT USAGE ON SCHEMA streamer TO %%2$I',
    current_database(), %(role)s::text
);

-- name: grants
-- Only Streamer's own definitions are opened, and not those that write, which are volatile. A role
-- that was dropped, or lost the schema, gets nothing. A restore without privileges leaves functions
-- open to everyone, so those are closed again.
WITH published AS MATERIALIZED (
    SELECT identity, CASE WHEN identity LIKE '%%)' THEN to_regprocedure(identity) END AS function
    FROM streamer_data.definitions WHERE identity LIKE 'streamer.%%'
), readable AS (
    SELECT 'EXECUTE ON FUNCTION ' || identity AS privilege
    FROM published JOIN pg_proc ON oid = function WHERE provolatile <> 'v'
    UNION ALL
    SELECT CASE identity
        WHEN 'streamer.rejected_events' THEN 'SELECT (source, partition, "offset", rejected_at, reason)'
        ELSE 'SELECT'
    END || ' ON ' || identity
    FROM published WHERE identity NOT LIKE '%%)'
)
SELECT format('REVOKE EXECUTE ON FUNCTION %%s FROM PUBLIC', identity)
FROM published JOIN pg_proc ON oid = function WHERE proacl IS NULL
UNION ALL
SELECT format('GRANT %%s TO %%I', privilege, rolname)
FROM streamer_data.readers JOIN pg_roles ON rolname = role, readable
WHERE has_schema_privilege(oid, 'streamer', 'USAGE')
UNION ALL
SELECT format('GRANT EXECUTE ON FUNCTION %%s TO %%I', identity, rolname)
FROM streamer_data.readers JOIN pg_roles ON rolname = role, streamer_data.edit_functions
WHERE edits AND has_schema_privilege(oid, 'streamer', 'USAGE');
