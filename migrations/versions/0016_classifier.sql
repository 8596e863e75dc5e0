-- Products whose category the worker doubts. A row holds while the product still has this title and
-- category. `suggestions` are the likeliest categories, and `probability` is the first one's.
CREATE TABLE streamer_data.suspect_labels (
    probability double precision NOT NULL,
    product_id text COLLATE "C" PRIMARY KEY,
    category text COLLATE "C" NOT NULL,
    title text NOT NULL,
    suggestions text[] NOT NULL
);
