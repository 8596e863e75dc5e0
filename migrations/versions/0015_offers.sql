-- Of an id's versions one is `live` or `deleted`, and the others are `outranked`. A row's categories
-- are `category` and then `more_categories`. Unless the feed decided them, the record's own are in
-- `feed_categories`, which is empty for an offer. A deletion has neither, as in every release.
-- A version from a file has a `number`, by which later files can name it.
ALTER TABLE streamer_data.products
    ADD state text NOT NULL DEFAULT 'live',
    ADD more_categories text[] COLLATE "C" NOT NULL DEFAULT '{}',
    ADD feed_categories text[] COLLATE "C",
    ADD decided_by text DEFAULT 'feed',
    ADD probability double precision,
    ADD number bigint;
CREATE SEQUENCE streamer_data.version_numbers OWNED BY streamer_data.products.number;

-- Until now only a live version had search keys.
UPDATE streamer_data.products p
SET decided_by = CASE WHEN category IS NOT NULL THEN 'feed' END,
    state = CASE
        WHEN category IS NOT NULL OR EXISTS (
            SELECT FROM streamer_data.products later
            WHERE later.id = p.id AND (later.time_us, later.source_id, later.partition)
                > (p.time_us, p.source_id, p.partition)
        ) THEN 'outranked' ELSE 'deleted'
    END
WHERE search_keys IS NULL;

-- Without its last condition, a table with no statistics yet could use it whole to find one id.
CREATE INDEX products_category ON streamer_data.products (category)
    WHERE state = 'live' AND id IS NOT NULL AND category IS NOT NULL;
CREATE INDEX products_more_categories ON streamer_data.products USING gin (more_categories)
    WITH (gin_pending_list_limit = 64) WHERE state = 'live' AND more_categories <> '{}';
CREATE INDEX products_doubtful ON streamer_data.products (id)
    WHERE state = 'deleted' OR state = 'live' AND (NOT available OR expires_us IS NOT NULL);

-- The versions that a file delivered again, unchanged. `time_us` is when it was loaded, and NULL
-- for rows that have a time of their own, which is then the version's.
CREATE TABLE streamer_data.repeated_versions (
    part bigint GENERATED ALWAYS AS IDENTITY,
    time_us bigint,
    source_id integer NOT NULL,
    numbers int8multirange NOT NULL,
    PRIMARY KEY (source_id, part)
);
CREATE INDEX repeated_versions_time ON streamer_data.repeated_versions (time_us);

-- The files loaded with --snapshot. Those of one command share a `load`, the first one's source.
-- `spared` are the products that a finished load lacked, but did not remove.
CREATE TABLE streamer_data.snapshots (
    source_id integer PRIMARY KEY,
    load integer NOT NULL,
    name text NOT NULL,
    finished boolean NOT NULL DEFAULT false,
    spared text[] COLLATE "C" NOT NULL DEFAULT '{}'
);

-- What people decided. With no categories, the product is deleted.
CREATE TABLE streamer_data.product_edits (
    id text COLLATE "C" PRIMARY KEY,
    categories text[] COLLATE "C"
);

-- A product's text in one of its categories, as the word counts take it.
CREATE TYPE streamer_data.label AS (title text, description text, category text COLLATE "C");

-- A record's category goes through each of these in turn.
CREATE TABLE streamer_data.renames (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    old text COLLATE "C" NOT NULL,
    new text COLLATE "C" NOT NULL
);

-- One row, which the process that is placing offers holds. `round` grows when `model`, which
-- identifies all that a decision depends on, has changed. `spent` is the time that this round has
-- spent on trying offers again, until `worked_at`.
CREATE TABLE streamer_data.placing (
    round bigint NOT NULL DEFAULT 1,
    spent interval NOT NULL DEFAULT '0',
    worked_at timestamptz NOT NULL DEFAULT now(),
    model text NOT NULL DEFAULT ''
);
INSERT INTO streamer_data.placing DEFAULT VALUES;

-- One row, which the process that is sending assignments holds. `error` is its last failure.
CREATE TABLE streamer_data.sending (error text);
INSERT INTO streamer_data.sending DEFAULT VALUES;

ALTER TABLE streamer_data.classifier
    ADD assign_probability double precision NOT NULL DEFAULT 0.9,
    ADD assignments_topic text;

-- The live products that have no category. `round` is that of the last try, or 0 before the first.
CREATE TABLE streamer_data.waiting_offers (
    round bigint NOT NULL DEFAULT 0,
    probability double precision,
    arrived_at timestamptz NOT NULL DEFAULT now(),
    id text COLLATE "C" PRIMARY KEY,
    title text NOT NULL,
    suggestions text[] COLLATE "C"
) WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX waiting_offers_round ON streamer_data.waiting_offers (round, arrived_at);
CREATE INDEX waiting_offers_probability ON streamer_data.waiting_offers (probability);

-- What the model made of a waiting offer. With no category it is unsure.
CREATE TYPE streamer_data.offer_tries AS (
    id text COLLATE "C", title text, round bigint, category text, probability double precision,
    suggestions text[]
);

-- The messages that Kafka has not yet acknowledged. One with no value is a tombstone.
CREATE TABLE streamer_data.unsent_assignments (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    decided_at timestamptz NOT NULL DEFAULT now(),
    id text COLLATE "C" NOT NULL,
    value text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- Each category that the model gave a product and that went out in a message. A later record
-- that brings it back is no evidence for it.
CREATE TABLE streamer_data.own_assignments (
    decided_at timestamptz NOT NULL DEFAULT now(),
    id text COLLATE "C",
    category text COLLATE "C",
    PRIMARY KEY (id, category)
);

-- The live products of each source, plain examples included. An offer that waits is under ''.
CREATE TABLE streamer_data.product_counts (
    products bigint NOT NULL,
    source_id integer,
    decided_by text,
    PRIMARY KEY (source_id, decided_by)
) WITH (fillfactor = 50);
INSERT INTO streamer_data.product_counts
SELECT count(*), source_id, 'feed' FROM streamer_data.products WHERE state = 'live' GROUP BY 2;

-- Whether a topic's settings say where its products' category is.
ALTER TABLE streamer_data.sources ADD maps_category boolean NOT NULL DEFAULT false;
ALTER TABLE streamer_data.readers ADD edits boolean NOT NULL DEFAULT false;
