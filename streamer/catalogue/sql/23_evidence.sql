-- contribution(w, c) = weight(w) (ln P(w|c) + word_offset(c))
--
-- The row with no token has the rest of the log_score: the prior, and the tuned model's signals.
-- evidence(w, c) = weight(w) ln(P(w|c) / P(w)), where P(w) treats all categories as one.

CREATE OR REPLACE FUNCTION streamer.explain(title text, k integer DEFAULT 3)
RETURNS TABLE (
    category text, token text, count bigint, weight double precision,
    probability double precision, contribution double precision, evidence double precision
)
LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 30
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    WITH best AS (
        SELECT p.*, c.log_score, c.ordinality AS rank
        FROM streamer.classify(title, k) WITH ORDINALITY c
        JOIN streamer.category_priors p ON p.category = c.category COLLATE "C"
    ), known AS (
        SELECT w.*, (w.products + m.alpha)
            / ((SELECT sum(tokens) FROM streamer.category_priors) + m.alpha * m.vocabulary) AS overall
        FROM streamer_data.classifier m, LATERAL (
                 SELECT DISTINCT unnest((streamer_data.read_title(title, language, tunable)).cues)
             ) t (token),
             LATERAL (SELECT * FROM streamer.word_weights WHERE word = token OFFSET 0) w
    ), counted AS MATERIALIZED (
        SELECT p.* FROM known w,
             LATERAL (SELECT * FROM streamer.word_probabilities WHERE word = w.word OFFSET 0) p
    ), terms AS (
        SELECT b.rank, b.category, w.word, coalesce(n.count, 0) AS count, w.weight, p.probability,
               w.weight * (ln(p.probability) + b.word_offset) AS contribution,
               w.weight * ln(p.probability / w.overall) AS evidence
        FROM best b CROSS JOIN known w
        LEFT JOIN counted n ON n.category = b.category AND n.word = w.word,
        LATERAL (SELECT coalesce(n.probability, b.absent_word_probability) AS probability) p
    )
    SELECT category COLLATE "default", word COLLATE "default", count, weight, probability,
           contribution, evidence
    FROM (
        TABLE terms
        UNION ALL
        SELECT b.rank, b.category, NULL, b.products,
               CASE WHEN t.sum IS NULL THEN 1 ELSE m.prior_weight END, b.probability,
               b.log_score - coalesce(t.sum, 0), NULL
        FROM streamer.category_model m, best b
        LEFT JOIN (SELECT rank, sum(contribution) FROM terms GROUP BY rank) t USING (rank)
    ) all_rows
    ORDER BY rank, evidence DESC NULLS LAST, word
$$;

COMMENT ON FUNCTION streamer.explain IS
    'Each known token''s part in the scores of the k likeliest categories. The row with no token is '
    'the prior and all else that the tuned model adds. A category''s contributions add up to its '
    'log_score, and evidence is above 0 where the token is commoner in the category than in the '
    'whole catalogue.';

CREATE OR REPLACE FUNCTION streamer.top_words(category text DEFAULT NULL, k integer DEFAULT 10)
RETURNS TABLE (word text, count bigint)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH ranked AS (
        SELECT w.word, w.products, n.count
        FROM streamer_data.words w, LATERAL (
            SELECT CASE WHEN $1 IS NULL THEN w.products ELSE w.counts[array_position(
                w.category_ids,
                (SELECT id FROM streamer_data.categories WHERE name = $1 COLLATE "C")
            )] END AS count OFFSET 0
        ) n
        WHERE streamer_data.is_plain(w.word) AND n.count > 0
        ORDER BY n.count DESC, w.word
    )
    SELECT s.spelling COLLATE "default", r.count
    FROM ranked r, LATERAL (
        -- A short spelling that equals its stem is not stored: it is all the rest.
        SELECT spelling, products FROM streamer_data.spellings WHERE word = r.word
        UNION ALL
        SELECT r.word, r.products - coalesce(sum(products), 0)
        FROM streamer_data.spellings WHERE word = r.word
        ORDER BY products DESC, spelling LIMIT 1
    ) s
    -- A stemmer gives nothing for a stop word.
    WHERE ts_lexize(
        (SELECT streamer_data.dictionary(language) FROM streamer_data.classifier), s.spelling
    ) <> '{}'
    ORDER BY r.count DESC, r.word LIMIT greatest(k, 0)
$$;

COMMENT ON FUNCTION streamer.top_words IS
    'The k words that most products of a category hold, or of all categories if it is NULL. Each is '
    'in its commonest spelling. Pairs, numbers, single letters and stop words are left out.';
