-- Products whose category the worker doubts. A row holds while the product still has this title and
-- category. `suggestions` are the likeliest categories, and `probability` is the first one's.
CREATE TABLE streamer_data.suspect_labels (
    probability double precision NOT NULL,
    product_id text COLLATE "C" PRIMARY KEY,
    category text COLLATE "C" NOT NULL,
    title text NOT NULL,
    suggestions text[] NOT NULL
);

-- Ids served the search for products, which now has keys of its own. `top_words` still needs an
-- index of the single words.
ALTER TABLE streamer_data.words DROP id;
ALTER TABLE streamer_data.classifier DROP last_word_id;
CREATE INDEX words_plain ON streamer_data.words (word)
    WHERE word >= 'a' AND strpos(word, ' ') = 0 AND right(word, 1) <> '$';
CREATE INDEX words_adjusted ON streamer_data.words (word) WHERE adjustment <> 0;

-- `spellings` now also holds every word of three letters or more that is its own stem. A word with
-- one typo still has its first or its last half, so these indexes lead to what was meant.
-- The length leads each key. As a column of its own, it would let a plan choose the wrong index.
CREATE INDEX spellings_forwards ON streamer_data.spellings ((chr(length(spelling)) || spelling));
CREATE INDEX spellings_backwards
    ON streamer_data.spellings ((chr(length(spelling)) || reverse(spelling)));

-- The first two follow the counts, and the worker sets the rest: see sql/22_finalists.sql.
-- Without `signal_weights`, `classify` scores every category by naive Bayes alone.
ALTER TABLE streamer_data.classifier
    ADD categories integer NOT NULL DEFAULT 0,
    ADD largest_categories integer[] NOT NULL DEFAULT '{}',
    ADD signal_weights double precision[],
    ADD short_signal_weights double precision[],
    ADD trust_weights double precision[] NOT NULL DEFAULT '{4,0,0,0,0,0,0,0,0}',
    ADD parent_trust_weights double precision[] NOT NULL DEFAULT '{4,0,0,0,0,0,0,0,0}',
    ADD least_coverage double precision NOT NULL DEFAULT 0.5,
    -- Where the search for suspect labels goes on, in a catalogue too large for one cycle.
    ADD next_checked_hash integer NOT NULL DEFAULT 0;
-- The next cycle fits them.
UPDATE streamer_data.classifier SET changes = changes + 1 WHERE tuned_at IS NOT NULL;

-- The worker's network, in 1,024ths: see model/network.py. A cue's vector is one long number, with
-- eight digits for each value plus 5,000. So one addition sums all 64, twenty times as fast as a loop.
CREATE TABLE streamer_data.cue_vectors (
    cue text COLLATE "C" PRIMARY KEY,
    vector numeric NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- A category's id is used again once it has no product, so its row goes with it. One that the
-- network has not learned has no `vector`. Each token of its name's last level has a weight.
CREATE TABLE streamer_data.category_vectors (
    id integer PRIMARY KEY REFERENCES streamer_data.categories ON DELETE CASCADE,
    vector integer[],
    name_tokens text[] COLLATE "C" NOT NULL,
    name_weights double precision[] NOT NULL
);
