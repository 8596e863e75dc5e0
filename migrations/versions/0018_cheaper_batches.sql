-- LZ4 compresses in a tenth of the time of the default. This rewrites no row.
DO $$
BEGIN
    ALTER TABLE streamer_data.ledger_segments
        ALTER traits SET COMPRESSION lz4, ALTER trait_codes SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    -- The server was built without it.
END $$;
