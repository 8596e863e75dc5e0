-- P(c) = products of c / all products
-- P(w|c) = (n_wc + alpha) / (N_c + alpha V)
--
-- n_wc products of c hold the token w, N_c is the sum of n_wc over all tokens, and V is the number
-- of distinct tokens. A token's weight is exp(coefficients . features + its adjustment), which is 1
-- in the textbook model.

-- model/finalists.py lists the features in the same order.
CREATE OR REPLACE FUNCTION streamer_data.word_weight(
    w streamer_data.words, coefficients double precision[]
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN exp(
    CASE WHEN strpos(w.word, ' ') > 0 THEN coefficients[1]
         WHEN right(w.word, 1) = '$' THEN coefficients[2] ELSE 0 END
    + CASE WHEN w.word < 'a' THEN coefficients[3] ELSE 0 END
    + coefficients[4] * w.entropy
    + coefficients[5] * ln(w.products::double precision)
    + w.adjustment
);

-- A word of two letters or more, and no pair or number. In Chinese that is a pair of characters.
-- The first three conditions are those of the index words_plain.
CREATE OR REPLACE FUNCTION streamer_data.is_plain(token text)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN token COLLATE "C" >= 'a' AND strpos(token, ' ') = 0 AND right(token, 1) <> '$'
    AND length(token) > 1;

CREATE OR REPLACE VIEW streamer.category_model AS
SELECT CASE WHEN tuned_at IS NULL THEN 'textbook' ELSE 'tuned' END AS model, language, products,
       vocabulary, alpha, prior_weight, temperature, temperature_growth, gap_power, tuned_at
FROM streamer_data.classifier;

COMMENT ON VIEW streamer.category_model IS 'One row: the parameters that classify uses now.';
COMMENT ON COLUMN streamer.category_model.model IS
    'textbook, where weights and temperature are 1 and offsets are 0, or tuned by the worker.';
COMMENT ON COLUMN streamer.category_model.language IS 'The language of the stems.';
COMMENT ON COLUMN streamer.category_model.products IS 'Products counted, plain examples included.';
COMMENT ON COLUMN streamer.category_model.vocabulary IS 'Distinct tokens in those products.';
COMMENT ON COLUMN streamer.category_model.alpha IS 'What is added to every word count.';
COMMENT ON COLUMN streamer.category_model.prior_weight IS 'The weight of ln(prior) in log_score.';
COMMENT ON COLUMN streamer.category_model.temperature IS
    'What log scores are divided by before they become probabilities; see temperature_growth.';
COMMENT ON COLUMN streamer.category_model.temperature_growth IS
    'The temperature is multiplied by (1 + the total weight of the known tokens) to this power.';
COMMENT ON COLUMN streamer.category_model.gap_power IS
    '1, unless the parameters are still those that release 0.1.0 tuned.';
COMMENT ON COLUMN streamer.category_model.tuned_at IS 'When the worker last set the parameters.';

-- A category's levels, from the widest. One that is no path has one level.
CREATE OR REPLACE FUNCTION streamer_data.category_path(category text, separator text)
RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT btrim(level) FROM string_to_table(category, separator) level WHERE btrim(level) <> ''
);

CREATE OR REPLACE VIEW streamer.category_priors AS
SELECT c.name AS category, c.products,
       c.products::double precision / (SELECT products FROM streamer_data.classifier)
           AS probability,
       c.tokens,
       (SELECT m.alpha / nullif(c.tokens + m.alpha * m.vocabulary, 0)
        FROM streamer_data.classifier m) AS absent_word_probability,
       c.prior_offset, c.word_offset,
       streamer_data.category_path(
           c.name, (SELECT category_separator FROM streamer_data.classifier)
       ) AS path
FROM streamer_data.categories c;

COMMENT ON VIEW streamer.category_priors IS 'Each category that has a product, as of the last commit.';
COMMENT ON COLUMN streamer.category_priors.category IS 'The category.';
COMMENT ON COLUMN streamer.category_priors.products IS 'Its products, plain examples included.';
COMMENT ON COLUMN streamer.category_priors.probability IS 'Its share of all products.';
COMMENT ON COLUMN streamer.category_priors.tokens IS 'The sum of its word counts.';
COMMENT ON COLUMN streamer.category_priors.absent_word_probability IS
    'P(word|category) for a known token that none of its products holds.';
COMMENT ON COLUMN streamer.category_priors.prior_offset IS 'Added once to its log_score.';
COMMENT ON COLUMN streamer.category_priors.word_offset IS
    'Added to each ln P(word|category) in its log_score.';
COMMENT ON COLUMN streamer.category_priors.path IS
    'Its levels from the widest, as `category_separator` parts them.';

CREATE OR REPLACE VIEW streamer.word_weights AS
SELECT word, products, cardinality(category_ids) AS categories,
       streamer_data.word_weight(w, (SELECT weight_coefficients FROM streamer_data.classifier))
           AS weight
FROM streamer_data.words w;

COMMENT ON VIEW streamer.word_weights IS 'The vocabulary: each token that some product holds.';
COMMENT ON COLUMN streamer.word_weights.word IS 'The token.';
COMMENT ON COLUMN streamer.word_weights.products IS 'Products that hold it.';
COMMENT ON COLUMN streamer.word_weights.categories IS 'Categories that hold it.';
COMMENT ON COLUMN streamer.word_weights.weight IS 'The weight of ln P(word|category) in log_score.';

CREATE OR REPLACE VIEW streamer.word_probabilities AS
SELECT c.name AS category, w.word, n.count::bigint,
       (n.count + (SELECT alpha FROM streamer_data.classifier))
           / (c.tokens + (SELECT alpha * vocabulary FROM streamer_data.classifier)) AS probability
FROM streamer_data.words w
CROSS JOIN LATERAL (SELECT unnest(w.category_ids) AS id, unnest(w.counts) AS count) n
JOIN streamer_data.categories c ON c.id = n.id;

COMMENT ON VIEW streamer.word_probabilities IS
    'Each non-zero word count, as of the last commit. A filter on word reaches an index.';
COMMENT ON COLUMN streamer.word_probabilities.category IS 'The category.';
COMMENT ON COLUMN streamer.word_probabilities.word IS 'A token, as tokens() gives it.';
COMMENT ON COLUMN streamer.word_probabilities.count IS
    'Products of the category whose title or description holds the token.';
COMMENT ON COLUMN streamer.word_probabilities.probability IS
    '(count + alpha) / (the category''s tokens + alpha * vocabulary).';
