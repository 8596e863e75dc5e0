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
CREATE INDEX spellings_forwards ON streamer_data.spellings (length(spelling), spelling);
CREATE INDEX spellings_backwards ON streamer_data.spellings (length(spelling), reverse(spelling));
