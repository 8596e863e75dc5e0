-- name: export_snapshot
-- Calls of forget_user take turns, so their times are in the order of their commits.
SELECT pg_export_snapshot(), now(), (SELECT max(forgotten_at) FROM streamer_data.forgotten_users),
       (SELECT retractions FROM streamer_data.totals), coalesce(greatest(
           (SELECT max(position) FROM streamer_data.ledger_segments),
           (SELECT max(position) FROM streamer_data.ledger_rows)
       ), 0),
       (SELECT coalesce(sum(size), 0) FROM streamer_data.ledger_segments WHERE NOT expired)
           + (SELECT count(*) FROM streamer_data.ledger_rows WHERE kind <> 4);

-- name: mark
INSERT INTO streamer_data.fit_marks VALUES (%(job)s, %(position)s)
ON CONFLICT (job) DO UPDATE SET position = excluded.position;

-- name: growth
SELECT m.position, coalesce(sum(size) FILTER (WHERE r.position <= m.position), 0),
       coalesce(sum(size) FILTER (WHERE r.position > m.position), 0)
FROM streamer_data.fit_marks m, (
    SELECT position, size FROM streamer_data.ledger_segments WHERE NOT expired
    UNION ALL SELECT position, 1 FROM streamer_data.plain_rows WHERE kind <> 4
) AS r
WHERE job = %(job)s GROUP BY m.position;

-- name: use_snapshot
SET TRANSACTION SNAPSHOT %(snapshot)s;

-- name: stay_awake
SELECT;

-- name: plain_rows
SELECT count(*), coalesce(max(time_us), 0) FROM streamer_data.ledger_rows;

-- name: items
SELECT count(*) FROM streamer_data.item_counts
WHERE last_event_at >= streamer_data.instant(%(start_us)s) OR %(start_us)s = 0;

-- name: lock_users
-- After the lock, each call of forget_user has either left its marker or will see the new rows.
SELECT streamer_data.lock_users(false);
SELECT EXISTS (
    SELECT FROM streamer_data.forgotten_users
    WHERE forgotten_at > coalesce(%(since)s::timestamptz, '-infinity')
);

-- name: forgotten
SELECT id FROM unnest(%(user_ids)s::text[]) id, streamer_data.marker_salt
WHERE streamer_data.user_marker(salt, id) IN (
    SELECT marker FROM streamer_data.forgotten_users
    WHERE forgotten_at > coalesce(%(since)s::timestamptz, '-infinity')
);
