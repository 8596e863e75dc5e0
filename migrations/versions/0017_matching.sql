-- How many titles hold each search key: see catalogue/sql/24_candidates.sql. The keys have changed,
-- and `migrate` makes them again for every product, as it does for a new tokeniser.
CREATE TABLE streamer_data.key_counts (
    key integer PRIMARY KEY,
    titles integer NOT NULL
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.05);
