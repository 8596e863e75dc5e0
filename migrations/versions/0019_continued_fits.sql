-- How many times a source of interactions has been taken back. No fit goes on from before that.
ALTER TABLE streamer_data.totals ADD retractions bigint NOT NULL DEFAULT 0;
