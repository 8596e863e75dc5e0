-- How many times a source of interactions has been taken back. No fit goes on from before that.
ALTER TABLE streamer_data.totals ADD retractions bigint NOT NULL DEFAULT 0;

-- For each job of the worker, the last position in the ledger that its fit has seen. Packing keeps
-- later rows apart from these, so that a later cycle can tell which are new.
CREATE TABLE streamer_data.fit_marks (job text PRIMARY KEY, position bigint NOT NULL);
