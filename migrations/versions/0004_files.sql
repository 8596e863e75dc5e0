-- A file that was loaded. Its position, a line number, is in offsets as partition 0.
-- The digests are of its first and last lines, by which an edited copy is noticed.
CREATE TABLE streamer_data.files (
    source_id integer PRIMARY KEY REFERENCES streamer_data.sources,
    path text NOT NULL,
    mapping jsonb NOT NULL,
    head_digest bytea NOT NULL,
    tail_digest bytea NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT now()
);

-- The file's content each time that it was seen. Each version starts with the shorter ones.
CREATE TABLE streamer_data.file_versions (
    source_id integer NOT NULL REFERENCES streamer_data.files ON DELETE CASCADE,
    size_bytes bigint NOT NULL,
    digest bytea NOT NULL,
    PRIMARY KEY (source_id, size_bytes)
);
