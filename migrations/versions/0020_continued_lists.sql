-- The lists that serve are those of the published fits: one from nothing, and those that went on from
-- it. Of an item's, a user's or a category's rows from those fits, the latest holds.
ALTER TABLE streamer_data.list_serving ALTER fit_id TYPE int4multirange
    USING CASE WHEN fit_id > 0 THEN multirange(int4range(fit_id, fit_id, '[]')) END;
ALTER TABLE streamer_data.list_serving RENAME fit_id TO fits;

-- What each list was made from, which tells a later fit how much has changed: the item's users, the
-- user's items, and a hash of the category's items and of the order of its first ones.
ALTER TABLE streamer_data.item_lists ADD users integer;
ALTER TABLE streamer_data.user_lists ADD items integer;
ALTER TABLE streamer_data.common_lists ADD digest bigint;

-- Ordering many items by popularity then reads the index alone.
ALTER TABLE streamer_data.item_lists
    DROP CONSTRAINT item_lists_pkey, ADD PRIMARY KEY (item_id, fit_id) INCLUDE (popularity);

-- NULL where the run measured its figures itself.
ALTER TABLE streamer_data.list_evaluations ADD measured_at timestamptz;

-- At most one row: what the next fit goes on from. It holds nothing of any one user. All but
-- the last two columns are of the last fit from nothing. A revision that changes the models' features
-- must empty it.
CREATE TABLE streamer_data.list_start (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    began_at timestamptz NOT NULL,
    retractions bigint NOT NULL,
    forgotten_until timestamptz,
    settings jsonb NOT NULL,
    -- A row of 16-bit floats for each of `item_ids`.
    item_ids text[] NOT NULL,
    basis bytea NOT NULL,
    -- Those of `item_ids` that could not be served.
    ineligible_ids text[] NOT NULL,
    likes bigint NOT NULL,
    -- The share of the events that the last fit had beyond those, and of the users whose lists it left
    -- behind their likes.
    new_share double precision NOT NULL DEFAULT 0,
    waiting_share double precision NOT NULL DEFAULT 0
);
ALTER TABLE streamer_data.list_start ALTER basis SET STORAGE EXTERNAL;
