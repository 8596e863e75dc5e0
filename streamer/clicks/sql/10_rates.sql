-- A rate is positives / greatest(events, positives). Clicks can come before their impressions, or
-- without them, so the divisor keeps it at most 1. With nothing counted it is NULL.

CREATE OR REPLACE FUNCTION streamer_data.rate(events bigint, positives bigint)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN positives::double precision / nullif(greatest(events, positives), 0);

-- Microseconds since the epoch. Whole hours apart, since the multiplication is in floating point.
CREATE OR REPLACE FUNCTION streamer_data.instant(time_us bigint)
RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
RETURN timestamptz 'epoch' + make_interval(hours => (time_us / 3600000000)::integer)
    + time_us % 3600000000 * interval '1 microsecond';

CREATE OR REPLACE FUNCTION streamer_data.microseconds(instant timestamptz)
RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
RETURN extract(epoch FROM instant) * 1000000;

CREATE OR REPLACE VIEW streamer.user_probabilities AS
SELECT user_id, events, positives, streamer_data.rate(events, positives) AS probability
FROM streamer_data.user_counts;

COMMENT ON VIEW streamer.user_probabilities IS 'Each user''s counts, as of the last commit.';
COMMENT ON COLUMN streamer.user_probabilities.user_id IS 'The user.';
COMMENT ON COLUMN streamer.user_probabilities.events IS 'Impressions and labelled events.';
COMMENT ON COLUMN streamer.user_probabilities.positives IS 'Clicks and positive events.';
COMMENT ON COLUMN streamer.user_probabilities.probability IS
    'positives / greatest(events, positives).';

CREATE OR REPLACE VIEW streamer.item_probabilities AS
SELECT item_id, events, positives, streamer_data.rate(events, positives) AS probability,
       last_event_at
FROM streamer_data.item_counts
-- An item that only words of `weights` have named has a row, for its time.
WHERE events > 0 OR positives > 0;

COMMENT ON VIEW streamer.item_probabilities IS 'Each item''s counts, as of the last commit.';
COMMENT ON COLUMN streamer.item_probabilities.item_id IS 'The item.';
COMMENT ON COLUMN streamer.item_probabilities.events IS 'Impressions and labelled events.';
COMMENT ON COLUMN streamer.item_probabilities.positives IS 'Clicks and positive events.';
COMMENT ON COLUMN streamer.item_probabilities.probability IS
    'positives / greatest(events, positives).';
COMMENT ON COLUMN streamer.item_probabilities.last_event_at IS 'The time of its latest event.';

CREATE OR REPLACE VIEW streamer.totals AS
SELECT events, positives, streamer_data.rate(events, positives) AS probability
FROM streamer_data.totals;

COMMENT ON VIEW streamer.totals IS 'One row: the counts over all users and items.';
COMMENT ON COLUMN streamer.totals.events IS 'Impressions and labelled events.';
COMMENT ON COLUMN streamer.totals.positives IS 'Clicks and positive events.';
COMMENT ON COLUMN streamer.totals.probability IS 'The overall positive rate; NULL with no events.';
