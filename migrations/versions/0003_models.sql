-- A cycle of the worker, or one `streamer evaluate`.
CREATE TABLE streamer_data.runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    command text NOT NULL CHECK (command IN ('work', 'evaluate')),
    state text NOT NULL DEFAULT 'running'
        CHECK (state IN ('running', 'finished', 'failed', 'killed')),
    started_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    protocol text,
    serving text,
    note text,
    error text
);
CREATE INDEX runs_finished ON streamer_data.runs (finished_at);
CREATE INDEX runs_running ON streamer_data.runs (id) WHERE state = 'running';

CREATE TABLE streamer_data.evaluations (
    run_id bigint NOT NULL REFERENCES streamer_data.runs ON DELETE CASCADE,
    position smallint NOT NULL,
    serving boolean NOT NULL,
    auc double precision,
    auc_low double precision,
    auc_high double precision,
    user_auc double precision,
    average_precision double precision,
    log_loss double precision,
    coverage double precision,
    fit_seconds double precision NOT NULL,
    train_events bigint NOT NULL,
    test_events bigint NOT NULL,
    test_positives bigint NOT NULL,
    model text NOT NULL,
    parameters jsonb NOT NULL,
    note text,
    PRIMARY KEY (run_id, position)
);

-- Apart from evaluations, which stay narrow and so quick to scan.
CREATE TABLE streamer_data.curves (
    run_id bigint NOT NULL,
    position smallint NOT NULL,
    false_positive_rates real[] NOT NULL,
    true_positive_rates real[] NOT NULL,
    predicted_rates real[] NOT NULL,
    observed_rates real[] NOT NULL,
    bin_events bigint[] NOT NULL,
    PRIMARY KEY (run_id, position),
    FOREIGN KEY (run_id, position) REFERENCES streamer_data.evaluations ON DELETE CASCADE
);

-- A fitted model gives each user and item a vector of weights, and scores by their dot product.
-- Its rows are written under a new id, and count only once `serving` names that id.
CREATE TABLE streamer_data.fits (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY);

-- Plain storage keeps an array readable where it lies, with no copy.
CREATE TABLE streamer_data.user_weights (
    fit_id integer NOT NULL,
    segment integer NOT NULL,
    weights real[] NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (fit_id, user_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE streamer_data.user_weights ALTER weights SET STORAGE PLAIN;

CREATE TABLE streamer_data.item_weights (
    fit_id integer NOT NULL,
    weights real[] NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (fit_id, item_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE streamer_data.item_weights ALTER weights SET STORAGE PLAIN;

-- The items that `recommend` rescores for a segment of like-minded users, likeliest first. The
-- first `depth` that a user has not liked hold nearly all of their best ten. Segment 0 has the
-- items that the fit has not seen, so that of fit 0, which stands for none, serves `smoothed`.
CREATE TABLE streamer_data.shortlists (
    fit_id integer NOT NULL,
    segment integer NOT NULL,
    depth integer NOT NULL,
    item_ids text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (fit_id, segment)
);
ALTER TABLE streamer_data.shortlists ALTER item_ids SET STORAGE EXTERNAL;

-- One row: all that a score needs to know about the models, so that one update swaps them.
CREATE TABLE streamer_data.serving (
    -- The priors of `smoothed`, in events.
    user_strength double precision NOT NULL DEFAULT 20,
    item_strength double precision NOT NULL DEFAULT 20,
    -- NULL while `smoothed` serves.
    fit_id integer,
    plsa_fit_id integer,
    model text NOT NULL DEFAULT 'smoothed' CHECK (model IN ('smoothed', 'plsa', 'factors')),
    pinned text CHECK (pinned IN ('smoothed', 'plsa', 'factors')),
    reason text NOT NULL DEFAULT 'It serves until another model beats it.',
    since timestamptz NOT NULL DEFAULT now(),
    run_id bigint,
    fitted_at timestamptz,
    checked_at timestamptz,
    -- What the last cycle saw: totals.changes, its setting, and the newest impression that it
    -- could not yet test.
    changes bigint,
    click_delay interval,
    last_unsettled_at timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20);
INSERT INTO streamer_data.serving DEFAULT VALUES;
