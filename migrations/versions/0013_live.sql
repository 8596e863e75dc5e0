-- A row that is not `timed` came with no time, or is past its retention. `recent` has the entries
-- for users' recent items, one user after another, and `recent_ends` the byte that ends each.
ALTER TYPE streamer_data.ledger_columns
    DROP ATTRIBUTE source_id, ADD ATTRIBUTE timed boolean[],
    ADD ATTRIBUTE recent bytea, ADD ATTRIBUTE recent_ends integer[];

-- The stream's time, with hashes of the last users who had an event, and the times of those events.
CREATE TYPE streamer_data.clock AS (time_us bigint, users integer[], times_us bigint[]);

-- `incomplete` holds until buckets, recent items and the clock cover the history of earlier revisions.
ALTER TABLE streamer_data.totals
    ADD clock_us bigint NOT NULL DEFAULT -2305843009213693952,
    ADD withheld_events bigint NOT NULL DEFAULT 0,
    ADD withheld_positives bigint NOT NULL DEFAULT 0,
    ADD incomplete boolean NOT NULL DEFAULT false,
    ADD clock_users integer[] NOT NULL DEFAULT '{}',
    ADD clock_times_us bigint[] NOT NULL DEFAULT '{}';
UPDATE streamer_data.totals SET incomplete = events + positives > 0;

ALTER TABLE streamer_data.user_counts ADD recent bytea NOT NULL DEFAULT '';

-- The decayed counts have a number for each half-life, as of `decayed_us`.
ALTER TABLE streamer_data.item_counts
    ADD withheld_events bigint NOT NULL DEFAULT 0,
    ADD withheld_positives bigint NOT NULL DEFAULT 0,
    ADD decayed_us bigint NOT NULL DEFAULT -2305843009213693952,
    ADD decayed_skips double precision[] NOT NULL DEFAULT '{0,0,0,0,0,0,0}',
    ADD decayed_positives double precision[] NOT NULL DEFAULT '{0,0,0,0,0,0,0}',
    ADD heat integer;
ALTER TABLE streamer_data.item_counts
    ALTER decayed_skips SET STORAGE PLAIN, ALTER decayed_positives SET STORAGE PLAIN;
CREATE INDEX item_counts_heat ON streamer_data.item_counts (heat) WHERE heat IS NOT NULL;

-- Each commit adds a row for each bucket of time that it touches, and the worker adds those up.
CREATE TABLE streamer_data.item_buckets (
    start_us bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    item_ids text[] COLLATE "C" NOT NULL,
    events bigint[] NOT NULL,
    positives bigint[] NOT NULL,
    PRIMARY KEY (start_us, id)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE streamer_data.item_buckets ALTER item_ids SET STORAGE EXTERNAL;

-- The positives of the five-minute buckets again, where `trending` can find them by item.
CREATE TABLE streamer_data.bucket_positives (
    start_us bigint NOT NULL,
    positives bigint NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (item_id, start_us)
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.05);

-- What the counts include and the models leave out, because it is too much from one user.
CREATE TABLE streamer_data.withheld_rows (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time_us bigint NOT NULL,
    events bigint NOT NULL,
    positives bigint NOT NULL,
    timed boolean NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    context text
);
CREATE INDEX withheld_rows_user ON streamer_data.withheld_rows (user_id);
CREATE INDEX withheld_rows_item ON streamer_data.withheld_rows (item_id, user_id, time_us);

-- Where a click finds its impression's context.
CREATE INDEX ledger_rows_impressions ON streamer_data.ledger_rows (user_id, item_id)
WHERE kind = 2 AND context IS NOT NULL;

-- What each value of context adds to the log-odds of a positive.
CREATE TABLE streamer_data.context_effects (
    log_odds double precision NOT NULL,
    field text COLLATE "C" NOT NULL,
    value text COLLATE "C" NOT NULL,
    PRIMARY KEY (field, value)
);

-- The fit of `live`. streamer/clicks/models/live_fit.py explains each field.
CREATE TYPE streamer_data.live_fit AS (
    slow integer,
    fast integer,
    strength double precision,
    intercept double precision,
    used integer[],
    lows double precision[],
    highs double precision[],
    slopes double precision[],
    firsts integer[],
    seconds integer[],
    products double precision[]
);

-- `weights_fit_id` is the fit whose weights a model reads: its own, or the one that `live` consults.
-- `serving` repeats both columns. `base` is the share of an id in the log-odds that `smoothed` gave
-- when it was fitted.
ALTER TABLE streamer_data.fits ADD weights_fit_id integer, ADD live streamer_data.live_fit;
ALTER TABLE streamer_data.serving ADD weights_fit_id integer, ADD live streamer_data.live_fit;
ALTER TABLE streamer_data.user_weights ADD base real;
ALTER TABLE streamer_data.item_weights ADD base real;
ALTER TABLE streamer_data.evaluations ADD slate_auc double precision;
UPDATE streamer_data.serving SET changes = NULL, weights_fit_id = fit_id;
UPDATE streamer_data.fits SET weights_fit_id = id;
