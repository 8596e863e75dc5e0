-- log_score(c) = prior_weight ln P(c) + sum of weight(w) ln P(w|c), over the title's known tokens
--              = prior_weight ln P(c) + W ln(alpha / (N_c + alpha V))
--                + sum of weight(w) ln(1 + n_wc / alpha), where W is the sum of the weights.
-- The second form reads non-zero counts only.
--
-- probability = softmax(log_score / (temperature W ^ temperature_growth)).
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
        SELECT w.category_ids, w.counts,
               streamer_data.word_weight(w.word, w.products, w.entropy, m.weight_coefficients)
                   AS weight
        FROM streamer_data.words w WHERE w.word = ANY (tokens)
    ), total AS (
        SELECT sum(weight) AS weight FROM known
    ), evidence AS (
        SELECT n.id, sum(n.weight * ln(1 + n.count / m.alpha)) AS sum
        FROM (SELECT weight, unnest(category_ids) AS id, unnest(counts) AS count FROM known) n
        GROUP BY n.id
    ), scores AS (
        SELECT c.name, coalesce(
            (SELECT weight FROM total) * ln(m.alpha / nullif(c.tokens + m.alpha * m.vocabulary, 0))
                + m.prior_weight * ln(c.products::double precision / m.products)
                + coalesce(e.sum, 0),
            ln(c.products::double precision / m.products)
        ) AS score
        FROM streamer_data.categories c LEFT JOIN evidence e ON e.id = c.id
    ), scale AS (
        SELECT max(score) AS best, coalesce(
            m.temperature * (SELECT weight FROM total) ^ m.temperature_growth, 1
        ) AS temperature
        FROM scores
    )
    -- PostgreSQL's exp raises an error where others would round to zero.
    SELECT s.name COLLATE "default", exp(greatest((s.score - best) / temperature, -600)) / (
        SELECT sum(exp(greatest((score - best) / temperature, -600))) FROM scores, scale
    ), s.score
    FROM (SELECT * FROM scores ORDER BY score DESC, name LIMIT greatest(k, 0)) s, scale
    ORDER BY s.score DESC, s.name;
END $$;

COMMENT ON FUNCTION streamer.classify IS
    'The k likeliest categories of a title, best first. Tokens that no product holds are ignored; '
    'with no other token, the probabilities are the priors.';
