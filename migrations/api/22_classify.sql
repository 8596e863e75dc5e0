-- log_score(c) = prior_weight ln P(c) + prior_offset(c)
--                + sum of weight(w) (ln P(w|c) + word_offset(c)), over the title's known tokens.
--
-- With W the sum of their weights, that sum needs the non-zero counts only:
--     W (ln(alpha / (N_c + alpha V)) + word_offset(c)) + sum of weight(w) ln(1 + n_wc / alpha)
--
-- probability(c) is in proportion to exp(-((best log_score - log_score(c)) / T) ^ gap_power), where
-- T = temperature (1 + W) ^ temperature_growth. In the textbook model that is the plain softmax.
-- With no known token, log_score is ln P(c) and the probability is P(c).

CREATE OR REPLACE FUNCTION streamer.classify(title text, k integer DEFAULT 3)
RETURNS TABLE (category text, probability double precision, log_score double precision)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 3
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    m streamer_data.classifier;
    tokens text[] COLLATE "C";
BEGIN
    SELECT * INTO m FROM streamer_data.classifier;
    tokens := streamer_data.all_tokens(title, m.language);
    RETURN QUERY
    WITH known AS (
        SELECT w.category_ids, w.counts, streamer_data.word_weight(
            w.word, w.products, w.entropy, m.weight_coefficients,
            (SELECT adjustment FROM streamer_data.word_adjustments WHERE word = w.word)
        ) AS weight
        FROM streamer_data.words w WHERE w.word = ANY (tokens)
    ), total AS (
        SELECT sum(weight) AS weight FROM known
    ), evidence AS (
        SELECT n.id, sum(n.weight * ln(1 + n.count / m.alpha)) AS sum
        FROM (SELECT weight, unnest(category_ids) AS id, unnest(counts) AS count FROM known) n
        GROUP BY n.id
    ), scores AS (
        SELECT c.name, coalesce(
            m.prior_weight * ln(c.products::double precision / m.products) + c.prior_offset
                + (SELECT weight FROM total)
                    * (ln(m.alpha / nullif(c.tokens + m.alpha * m.vocabulary, 0)) + c.word_offset)
                + coalesce(e.sum, 0),
            ln(c.products::double precision / m.products)
        ) AS score
        FROM streamer_data.categories c LEFT JOIN evidence e ON e.id = c.id
    ), odds AS (
        -- PostgreSQL's exp raises an error where others would round to zero.
        SELECT name, score, exp(-least(600, (((SELECT max(score) FROM scores) - score) / (
            SELECT coalesce(m.temperature * (1 + weight) ^ m.temperature_growth, 1) FROM total
        )) ^ (SELECT CASE WHEN weight IS NULL THEN 1 ELSE m.gap_power END FROM total))) AS odds
        FROM scores
    )
    SELECT name COLLATE "default", odds / (SELECT sum(odds) FROM odds), score
    FROM odds ORDER BY score DESC, name LIMIT greatest(k, 0);
END $$;

COMMENT ON FUNCTION streamer.classify IS
    'The k likeliest categories of a title, best first. Tokens that no product holds are ignored; '
    'with no other token, the probabilities are the priors.';
