-- One row, which every writer of the tables below locks first. The first six columns follow the
-- counts. `tokeniser` identifies the code that made them; `changes` grows whenever they change.
CREATE TABLE streamer_data.classifier (
    products bigint NOT NULL DEFAULT 0,
    vocabulary bigint NOT NULL DEFAULT 0,
    last_word_id bigint NOT NULL DEFAULT 0,
    last_category_id integer NOT NULL DEFAULT 0,
    changes bigint NOT NULL DEFAULT 0,
    tokeniser text NOT NULL DEFAULT '',
    language text NOT NULL DEFAULT 'english',
    -- Whether the worker may replace the parameters, which start as the textbook model's.
    tunable boolean NOT NULL DEFAULT true,
    tuned_at timestamptz,
    alpha double precision NOT NULL DEFAULT 0.03,
    prior_weight double precision NOT NULL DEFAULT 1,
    weight_coefficients double precision[] NOT NULL DEFAULT '{0,0,0,0,0}',
    temperature double precision NOT NULL DEFAULT 1,
    temperature_growth double precision NOT NULL DEFAULT 0,
    gap_power double precision NOT NULL DEFAULT 1
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 200);
INSERT INTO streamer_data.classifier DEFAULT VALUES;

-- Each partition's latest version of each id, and every plain example, which has no id. A version
-- with no category is a deletion. An id's other versions wait, in case the source of the newest
-- is taken back. Only counted rows have `search_keys`: see api/24_candidates.sql.
CREATE TABLE streamer_data.products (
    "offset" bigint NOT NULL,
    time_us bigint NOT NULL,
    source_id integer NOT NULL,
    partition integer NOT NULL,
    id text COLLATE "C",
    category text COLLATE "C",
    title text NOT NULL,
    description text NOT NULL,
    search_keys bigint[]
);
CREATE UNIQUE INDEX products_id ON streamer_data.products (id, source_id, partition)
    WHERE id IS NOT NULL;
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX products_search ON streamer_data.products USING gin (search_keys)
    WITH (gin_pending_list_limit = 1024);

CREATE TABLE streamer_data.categories (
    products bigint NOT NULL CHECK (products > 0),
    tokens bigint NOT NULL CHECK (tokens >= 0),
    prior_offset double precision NOT NULL DEFAULT 0,
    word_offset double precision NOT NULL DEFAULT 0,
    id integer PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE
) WITH (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.05);

-- One row a token, so that scoring a title takes one index probe for each of its tokens.
-- `counts[i]` products of category `category_ids[i]` hold it. `products` is their sum, and
-- `entropy` says how evenly they spread. The worker gives common tokens an `adjustment` of weight.
CREATE TABLE streamer_data.words (
    id bigint NOT NULL,
    products bigint NOT NULL,
    entropy double precision NOT NULL,
    adjustment double precision NOT NULL DEFAULT 0,
    word text COLLATE "C" PRIMARY KEY,
    category_ids integer[] NOT NULL,
    counts integer[] NOT NULL
) WITH (fillfactor = 80, toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
-- Common words are read by most queries and rewritten by most batches: never compress them.
ALTER TABLE streamer_data.words
    ALTER category_ids SET STORAGE EXTERNAL, ALTER counts SET STORAGE EXTERNAL;

-- Single words, a small part of all tokens, for `top_words`.
CREATE INDEX words_plain ON streamer_data.words (id)
    WHERE word >= 'a' AND strpos(word, ' ') = 0 AND right(word, 1) <> '$';
CREATE INDEX words_adjusted ON streamer_data.words (id) WHERE adjustment <> 0;

-- How many products spell a stem in each way, so that `top_words` can show a real word.
CREATE TABLE streamer_data.spellings (
    products bigint NOT NULL,
    word text COLLATE "C" NOT NULL,
    spelling text COLLATE "C" NOT NULL,
    PRIMARY KEY (word, spelling)
) WITH (fillfactor = 70);

-- `changes` is the classifier's when the run read it.
CREATE TABLE streamer_data.category_runs (
    run_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    finished_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    changes bigint NOT NULL,
    train_products bigint NOT NULL,
    test_products bigint NOT NULL,
    top1 double precision,
    top3 double precision,
    macro_f1 double precision,
    macro_auc double precision,
    calibration_error double precision,
    alpha double precision,
    temperature double precision,
    note text
);
CREATE INDEX category_runs_time ON streamer_data.category_runs (finished_at);

CREATE TABLE streamer_data.category_metrics (
    run_id bigint NOT NULL,
    category text COLLATE "C" NOT NULL,
    test_products bigint NOT NULL,
    precision double precision,
    recall double precision,
    f1 double precision NOT NULL,
    top3 double precision,
    auc double precision,
    PRIMARY KEY (run_id, category)
);

CREATE TABLE streamer_data.category_confusions (
    run_id bigint NOT NULL,
    category text COLLATE "C" NOT NULL,
    predicted text COLLATE "C" NOT NULL,
    products bigint NOT NULL,
    share double precision NOT NULL,
    PRIMARY KEY (run_id, category, predicted)
);
