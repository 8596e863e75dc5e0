-- name: extent
SELECT changes, now(), clock_us FROM streamer_data.totals;

-- name: recently_forgotten
-- A day back, since a marker is dated some time before its transaction commits.
SELECT marker, forgotten_at FROM streamer_data.forgotten_users
WHERE forgotten_at > %(read_at)s - interval '1 day';

-- name: marker_salt
SELECT salt FROM streamer_data.marker_salt;
