-- Ids compare byte by byte: faster than a locale's order, and the same on every server.
-- Counters have no index and their pages have room, so that updates stay on their page.

-- A topic or a file. A topic that was recreated is retired, and its name gets a new row.
CREATE TABLE streamer_data.sources (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('interactions', 'products')),
    origin text NOT NULL CHECK (origin IN ('topic', 'file')),
    positive_rating double precision,
    cluster_id text,
    topic_id text,
    retired_at timestamptz
);
CREATE UNIQUE INDEX sources_topic ON streamer_data.sources (name)
    WHERE origin = 'topic' AND retired_at IS NULL;

-- How far each partition is counted, and what became of its records.
CREATE TABLE streamer_data.offsets (
    source_id integer NOT NULL REFERENCES streamer_data.sources,
    partition integer NOT NULL,
    next_offset bigint NOT NULL,
    counted bigint NOT NULL DEFAULT 0,
    rejected bigint NOT NULL DEFAULT 0,
    filtered bigint NOT NULL DEFAULT 0,
    duplicates bigint NOT NULL DEFAULT 0,
    forgotten bigint NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now(),
    -- The Kafka timestamp of the last record read.
    reached_ms bigint,
    PRIMARY KEY (source_id, partition)
) WITH (fillfactor = 20, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Where each partition ended when last asked. Apart from offsets, so that asking never waits.
CREATE TABLE streamer_data.end_offsets (
    source_id integer NOT NULL REFERENCES streamer_data.sources,
    partition integer NOT NULL,
    end_offset bigint NOT NULL,
    checked_at timestamptz NOT NULL,
    PRIMARY KEY (source_id, partition)
) WITH (fillfactor = 20);

CREATE TABLE streamer_data.user_counts (
    events bigint NOT NULL,
    positives bigint NOT NULL,
    user_id text COLLATE "C" PRIMARY KEY
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05);

CREATE TABLE streamer_data.item_counts (
    events bigint NOT NULL,
    positives bigint NOT NULL,
    last_event_at timestamptz NOT NULL,
    item_id text COLLATE "C" PRIMARY KEY
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05);

-- One row. `changes` grows whenever history does, or loses rows other than by retention.
CREATE TABLE streamer_data.totals (
    events bigint NOT NULL,
    positives bigint NOT NULL,
    changes bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
INSERT INTO streamer_data.totals VALUES (0, 0, 0);

-- Every counted interaction. `kind` is 0 for a negative, 1 for a positive, 2 for an impression
-- and 3 for a click. A row that is not `timed` came with no time, and has the time of loading.
CREATE TABLE streamer_data.history (
    time_us bigint NOT NULL,
    source_id integer NOT NULL,
    kind smallint NOT NULL,
    timed boolean NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL
);

-- The items of positives and clicks again, so that `recommend` finds a user's through an index
-- that gains one entry for each user in a batch. An item can be listed more than once.
CREATE TABLE streamer_data.likes (
    source_id integer NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    item_ids text[] COLLATE "C" NOT NULL
);
ALTER TABLE streamer_data.likes ALTER item_ids SET STORAGE EXTERNAL;
CREATE INDEX likes_user ON streamer_data.likes (user_id);

-- History past its retention. The counts always equal history plus these.
CREATE TABLE streamer_data.expired_totals (
    events bigint NOT NULL,
    positives bigint NOT NULL,
    last_time_us bigint NOT NULL,
    source_id integer NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (user_id, item_id, source_id)
);

-- Ids of recent events. `kind` is as in history, but negatives and positives share 1.
CREATE TABLE streamer_data.event_ids (
    arrived_at timestamptz NOT NULL,
    source_id integer NOT NULL,
    kind smallint NOT NULL,
    event_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (event_id, source_id, kind)
);

-- All that `retry` needs to decode a record again. `user_id` is there if it could be read.
CREATE TABLE streamer_data.rejects (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source_id integer NOT NULL,
    partition integer NOT NULL,
    "offset" bigint NOT NULL,
    rejected_at timestamptz NOT NULL DEFAULT now(),
    timestamp_ms bigint,
    -- The source itself could not read it, so no setting can make it count.
    unreadable boolean NOT NULL,
    reason text NOT NULL,
    user_id text COLLATE "C",
    payload bytea,
    key bytea,
    headers bytea
);
CREATE INDEX rejects_time ON streamer_data.rejects (rejected_at);

-- `marker` is streamer_data.user_marker(user_id): a salted hash, never the id. Their events up to
-- `barred_until` never count. It is later than `forgotten_at` if a producer's clock ran ahead.
CREATE TABLE streamer_data.forgotten_users (
    marker bytea PRIMARY KEY,
    forgotten_at timestamptz NOT NULL,
    barred_until timestamptz NOT NULL
);
CREATE INDEX forgotten_users_bar ON streamer_data.forgotten_users (barred_until);
CREATE INDEX forgotten_users_time ON streamer_data.forgotten_users (forgotten_at);

-- One row.
CREATE TABLE streamer_data.marker_salt (salt bytea NOT NULL);
INSERT INTO streamer_data.marker_salt VALUES (uuid_send(gen_random_uuid()));

-- Roles that `streamer grant` let in. Each migration lets them read what it adds.
CREATE TABLE streamer_data.readers (role regrole PRIMARY KEY);
