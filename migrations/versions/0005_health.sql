-- No table here has a foreign key, so that writing to one never waits for a consumer.
-- streamer_data.take_samples keeps them all small.

-- Each consumer and worker writes its own row every few seconds. The processes of one
-- `consume --processes N` share a service_id.
CREATE TABLE streamer_data.heartbeats (
    id uuid PRIMARY KEY,
    service_id uuid NOT NULL,
    role text NOT NULL CHECK (role IN ('consumer', 'worker')),
    host text NOT NULL,
    pid integer NOT NULL,
    -- A worker's pause between cycles; NULL for `work --once` and for a consumer.
    interval_seconds double precision,
    started_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL,
    progressed_at timestamptz NOT NULL,
    ended boolean NOT NULL,
    records bigint NOT NULL,
    cpu_seconds double precision NOT NULL,
    problem text,
    note text,
    -- What a consumer is set to read.
    topics text[]
) WITH (fillfactor = 20);

-- Each topic's totals every five seconds, and how they grew in the `seconds` before.
CREATE TABLE streamer_data.samples (
    sampled_at timestamptz NOT NULL,
    seconds double precision NOT NULL,
    counted_total bigint NOT NULL,
    rejected_total bigint NOT NULL,
    counted bigint NOT NULL,
    rejected bigint NOT NULL,
    lag bigint,
    source_id integer NOT NULL,
    PRIMARY KEY (source_id, sampled_at)
);
CREATE INDEX samples_time ON streamer_data.samples (sampled_at);

-- Ends of a partition that its stored offset has yet to reach, and when each was seen.
CREATE TABLE streamer_data.lag_marks (
    source_id integer NOT NULL,
    partition integer NOT NULL,
    end_offset bigint NOT NULL,
    seen_at timestamptz NOT NULL,
    PRIMARY KEY (source_id, partition, end_offset)
);

-- Changes to `rejects`, by the minute of rejection. Removals are negative and have no `last_at`.
CREATE TABLE streamer_data.reject_tallies (
    minute timestamptz NOT NULL,
    last_at timestamptz,
    records bigint NOT NULL,
    source_id integer NOT NULL,
    reason text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
