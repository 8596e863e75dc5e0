-- Each user's last 128 rows by time, the oldest first, in `user_counts.recent`. An entry is 8 bytes: 24 bits
-- of the item's hash, 38 of the time in seconds, one for an event and one for a positive. A row with
-- no time has second 0. For a large batch, ledger/recent_items.py makes the entries.

CREATE OR REPLACE FUNCTION streamer_data.item_bits(item_id text)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtext(item_id COLLATE "C")::bigint >> 8 << 40;

-- These rows added up by user, with their entries.
CREATE OR REPLACE FUNCTION streamer_data.user_sums(r streamer_data.ledger_columns)
RETURNS streamer_data.ledger_columns LANGUAGE plpgsql STABLE SET enable_hashagg = off AS $$
BEGIN
    SELECT array_agg(id), array_agg(events), array_agg(positives), string_agg(entries, ''),
           array_agg(last_byte)
    INTO r.user_id, r.events, r.positives, r.recent, r.recent_ends
    FROM (
        SELECT id, sum(events)::bigint AS events, sum(positives)::bigint AS positives,
               string_agg(int8send(
                   streamer_data.item_bits(item_id)
                   + 4 * second + 2 * (events > 0)::integer + (positives > 0)::integer
               ), '') AS entries,
               (8 * sum(count(*)) OVER (ORDER BY id))::integer AS last_byte
        FROM (
            SELECT id, item_id, events, positives,
                   greatest(time_us / 1000000, 0) * timed::integer AS second
            FROM (
                SELECT unnest(r.user_id) COLLATE "C", unnest(r.item_id), unnest(r.events),
                       unnest(r.positives), unnest(r.time_us), unnest(r.timed),
                       generate_subscripts(r.user_id, 1)
            ) AS given (id, item_id, events, positives, time_us, timed, place)
            WHERE events + positives > 0 ORDER BY id, second, place
        ) AS in_order
        GROUP BY id
    ) AS sums;
    RETURN r;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.last_entries(entries bytea)
RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substr(entries, length(entries) - 8 * 128 + 1);

CREATE OR REPLACE FUNCTION streamer_data.entry_time_us(entry bytea)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (('x' || encode(substr(entry, 4, 5), 'hex'))::bit(40)::bigint >> 2) * 1000000;

CREATE OR REPLACE FUNCTION streamer_data.in_time_order(entries bytea)
RETURNS bytea LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT string_agg(
            substr(entries, place, 8), ''
            ORDER BY substr(entries, place + 3, 4), get_byte(entries, place + 6) >> 2, place
        )
        FROM generate_series(1, length(entries), 8) place
    );
END $$;

-- Sorting is slow, so it is done only where the new entries begin about a minute or more too early.
CREATE OR REPLACE FUNCTION streamer_data.with_entries(recent bytea, more bytea)
RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN substr(more, 4, 4) >= substr(recent, length(recent) - 4, 4)
            THEN substr(recent || more, length(recent) + length(more) - 8 * 128 + 1)
            ELSE streamer_data.last_entries(streamer_data.in_time_order(recent || more)) END;

CREATE OR REPLACE FUNCTION streamer_data.item_key(item_id text)
RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substr(int8send(streamer_data.item_bits(item_id)), 1, 3);

-- How often an item is among the recent ones: its events, its positives, and both again at a
-- half-life of an hour. Last comes the latest time. NULL if it is not among them.
CREATE OR REPLACE FUNCTION streamer_data.repeats(recent bytea, item_id text, clock_us bigint)
RETURNS double precision[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    key bytea := streamer_data.item_key(item_id);
    place integer := position(key IN recent);
    sums double precision[];
    time_us bigint;
    fresh double precision;
    flags integer;
BEGIN
    WHILE place > 0 LOOP
        -- The same three bytes may occur by chance within an entry.
        IF place % 8 = 1 THEN
            time_us := streamer_data.entry_time_us(substr(recent, place, 8));
            fresh := streamer_data.left_after(clock_us - time_us, 3600);
            flags := get_byte(recent, place + 6) & 3;
            sums := coalesce(sums, '{0,0,0,0,0}');
            sums := ARRAY[
                sums[1] + flags / 2, sums[2] + flags % 2,
                sums[3] + flags / 2 * fresh, sums[4] + flags % 2 * fresh, greatest(sums[5], time_us)
            ];
        END IF;
        recent := substr(recent, (place + 7) / 8 * 8 + 1);
        place := position(key IN recent);
    END LOOP;
    RETURN sums;
END $$;

-- Whether the item is among a user's recent ones, from that time on.
CREATE OR REPLACE FUNCTION streamer_data.was_shown(recent bytea, item_id text, since_us bigint)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (streamer_data.repeats(recent, item_id, 0))[5] >= since_us;
