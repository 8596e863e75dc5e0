-- How many times a source of interactions has been taken back. No fit goes on from before that.
ALTER TABLE streamer_data.totals ADD retractions bigint NOT NULL DEFAULT 0;

-- For each job of the worker, the last position in the ledger that its fit has seen. Packing keeps
-- later rows apart from these, so that a later cycle can tell which are new.
CREATE TABLE streamer_data.fit_marks (job text PRIMARY KEY, position bigint NOT NULL);

-- At most one row: the click models' last fit from nothing, with the scores of its test. Later cycles
-- go on from it while the other columns hold. streamer/clicks/full_fit.py explains it.
CREATE TABLE streamer_data.full_fit (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    retractions bigint,
    forgotten_until timestamptz,
    conditions text,
    fit json,
    tested bytea NOT NULL
);
ALTER TABLE streamer_data.full_fit ALTER tested SET STORAGE EXTERNAL;

-- The weights under `patch_id` take the place of those under `weights_fit_id`, and have a higher id.
-- `evidence` has a byte for how much stands behind each weight.
ALTER TABLE streamer_data.fits ADD patch_id integer;
ALTER TABLE streamer_data.serving ADD patch_id integer, ADD training_events bigint;
ALTER TABLE streamer_data.user_weights ADD evidence bytea;
ALTER TABLE streamer_data.item_weights ADD evidence bytea;
