-- `likes` now holds the item of every row that has a weight, the oldest first. The times and
-- weights are those of the last items. `position` orders rows whose times are equal. Rows from
-- before this revision have none of the three, until the worker has written them again.
ALTER TABLE streamer_data.likes ADD position bigint, ADD times_us bigint[], ADD weights real[];

-- One row: what the last cycle of the list models found. `winner` is NULL until one has had likes
-- to fit. `held_back` has the reason for each model that failed the gate, and `user_lists_model`
-- names the model that made the users' lists. `changes` tells whether a cycle would see anything new.
CREATE TABLE streamer_data.list_serving (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    fit_id integer,
    fitted_at timestamptz,
    changes bigint[],
    users_choose boolean,
    users_choose_reason text,
    winner text,
    winner_reason text,
    held_back jsonb NOT NULL DEFAULT '{}',
    user_lists_model text,
    pinned text
);
INSERT INTO streamer_data.list_serving DEFAULT VALUES;
INSERT INTO streamer_data.worker_jobs (name) VALUES ('lists');

-- A cycle's fit has the id of its run.
CREATE SEQUENCE streamer_data.list_runs AS integer;
CREATE TABLE streamer_data.list_evaluations (
    run_id integer NOT NULL,
    finished_at timestamptz NOT NULL,
    model text NOT NULL,
    recall double precision,
    ndcg double precision,
    coverage double precision,
    test_users integer NOT NULL,
    serving boolean NOT NULL,
    command text NOT NULL,
    protocol text NOT NULL,
    note text,
    PRIMARY KEY (run_id, model)
);
CREATE INDEX list_evaluations_finished_at ON streamer_data.list_evaluations (finished_at);

-- What follows each item. `scores` has a row for similarity, and then one for each personal model.
-- `popularity` is the item's own score under `popular` and `recent`, when it had so many `positives`.
-- Rows stay whole and uncompressed, so that each is one read.
CREATE TABLE streamer_data.item_lists (
    fit_id integer,
    positives bigint NOT NULL,
    item_id text COLLATE "C",
    popularity real[] NOT NULL,
    item_ids text[] COLLATE "C" NOT NULL,
    scores real[] NOT NULL,
    PRIMARY KEY (item_id, fit_id)
) WITH (toast_tuple_target = 8160);

-- What suits each user's whole history, up to the like of `last_item_id` at `last_time_us`.
CREATE TABLE streamer_data.user_lists (
    last_time_us bigint NOT NULL,
    fit_id integer,
    user_id text COLLATE "C",
    last_item_id text COLLATE "C" NOT NULL,
    item_ids text[] COLLATE "C" NOT NULL,
    scores real[] NOT NULL,
    PRIMARY KEY (user_id, fit_id)
) WITH (toast_tuple_target = 8160);

-- The lists that are the same for everyone: `popular`, `recent`, and `uncertain` for the items with
-- fewest events. Each is there for all items, under the category '', and for each category.
CREATE TABLE streamer_data.common_lists (
    fit_id integer,
    name text,
    category text COLLATE "C",
    item_ids text[] COLLATE "C" NOT NULL,
    scores real[] NOT NULL
);
CREATE INDEX common_lists_category ON streamer_data.common_lists USING hash (category);
ALTER TABLE streamer_data.common_lists REPLICA IDENTITY FULL,
    ALTER item_ids SET STORAGE EXTERNAL, ALTER scores SET STORAGE EXTERNAL;

-- Items, best first. `scores` may be NULL.
CREATE TYPE streamer_data.ranking AS (item_ids text[] COLLATE "C", scores double precision[]);

-- What a list may hold: nothing that is `barred`, or among the user's `recent` entries from
-- `shown_since_us` on, and only what is `among` these and in the category. A filter that is NULL is
-- off. Beyond the top of a ranking, only `members` are looked up in the catalogue.
CREATE TYPE streamer_data.item_filters AS (
    barred text[] COLLATE "C",
    among text[] COLLATE "C",
    category text COLLATE "C",
    members text[] COLLATE "C",
    recent bytea,
    shown_since_us bigint
);
