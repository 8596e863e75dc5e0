-- name: languages
SELECT array_agg(left(dictname, -length('_stem')) ORDER BY dictname)
FROM pg_catalog.pg_ts_dict
WHERE dictnamespace = 'pg_catalog'::regnamespace AND dictname ~ '_stem$';

-- name: probe
SELECT streamer_data.all_tokens(%(text)s, 'english');

-- name: state
SELECT products, vocabulary, changes, language, tunable, tuned_at IS NOT NULL, fixed_alpha
FROM streamer_data.classifier;

-- name: lock
SELECT FROM streamer_data.classifier FOR UPDATE;

-- name: configure
UPDATE streamer_data.classifier SET
    language = %(language)s, tunable = %(tunable)s, fixed_alpha = %(fixed_alpha)s,
    alpha = coalesce(%(fixed_alpha)s, alpha), changes = changes + 1;

-- name: set_separator
UPDATE streamer_data.classifier SET category_separator = %(separator)s
WHERE category_separator <> %(separator)s;

-- name: forget_tuning
UPDATE streamer_data.classifier SET
    tuned_at = NULL, alpha = DEFAULT, prior_weight = DEFAULT, weight_coefficients = DEFAULT,
    temperature = DEFAULT, temperature_growth = DEFAULT, gap_power = DEFAULT,
    signal_weights = DEFAULT, trust_weights = DEFAULT, parent_trust_weights = DEFAULT,
    short_signal_weights = DEFAULT, least_coverage = DEFAULT;
DELETE FROM streamer_data.cue_vectors;
DELETE FROM streamer_data.category_vectors;
DELETE FROM streamer_data.suspect_labels;
UPDATE streamer_data.classifier SET alpha = fixed_alpha WHERE fixed_alpha IS NOT NULL;
UPDATE streamer_data.categories SET prior_offset = 0, word_offset = 0;
UPDATE streamer_data.words SET adjustment = 0 WHERE adjustment <> 0;

-- name: publish
UPDATE streamer_data.classifier SET
    tuned_at = now(), alpha = %(alpha)s, prior_weight = %(prior_weight)s,
    weight_coefficients = %(coefficients)s, temperature = %(temperature)s,
    temperature_growth = %(temperature_growth)s, gap_power = 1, signal_weights = %(signal_weights)s,
    short_signal_weights = %(short_signal_weights)s,
    trust_weights = %(trust_weights)s, parent_trust_weights = %(parent_trust_weights)s,
    least_coverage = %(least_coverage)s;
DELETE FROM streamer_data.cue_vectors;
DELETE FROM streamer_data.category_vectors;
WITH stored AS (
    UPDATE streamer_data.categories c SET prior_offset = n.prior_offset, word_offset = n.word_offset
    FROM unnest(
        %(category)s::text[], %(prior_offset)s::double precision[],
        %(word_offset)s::double precision[], %(vector)s::text[], %(name_tokens)s::text[],
        %(name_weights)s::text[]
    ) n (name, prior_offset, word_offset, vector, name_tokens, name_weights)
    WHERE c.name = n.name
    RETURNING c.id, vector::integer[], name_tokens::text[], name_weights::double precision[]
)
INSERT INTO streamer_data.category_vectors TABLE stored;
UPDATE streamer_data.words w SET adjustment = 0
WHERE adjustment <> 0 AND word NOT IN (SELECT unnest(%(word)s::text[]));
UPDATE streamer_data.words w SET adjustment = n.adjustment
FROM unnest(%(word)s::text[], %(adjustment)s::double precision[]) n (word, adjustment)
WHERE w.word = n.word;

-- name: classify
-- A description counts where it makes the answer surer than the title alone does.
SELECT t.place - 1, c.category, c.probability
FROM unnest(%(titles)s::text[], %(descriptions)s::text[])
         WITH ORDINALITY t (title, description, place),
     LATERAL (
         SELECT array_agg(category ORDER BY ordinality) AS categories,
                array_agg(probability ORDER BY ordinality) AS probabilities
         FROM (VALUES (1, title), (2, title || ' - ' || nullif(description, ''))) texts (number, text),
              streamer.classify(text, %(k)s) WITH ORDINALITY
         GROUP BY number ORDER BY max(probability) DESC, number LIMIT 1
     ) surer,
     unnest(categories, probabilities) WITH ORDINALITY c (category, probability)
ORDER BY t.place, c.ordinality;
