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
    temperature = DEFAULT, temperature_growth = DEFAULT, gap_power = DEFAULT;
UPDATE streamer_data.classifier SET alpha = fixed_alpha WHERE fixed_alpha IS NOT NULL;
UPDATE streamer_data.categories SET prior_offset = 0, word_offset = 0;
UPDATE streamer_data.words SET adjustment = 0 WHERE adjustment <> 0;

-- name: publish
UPDATE streamer_data.classifier SET
    tuned_at = now(), alpha = %(alpha)s, prior_weight = %(prior_weight)s,
    weight_coefficients = %(coefficients)s, temperature = %(temperature)s,
    temperature_growth = %(temperature_growth)s, gap_power = %(gap_power)s;
UPDATE streamer_data.categories c SET prior_offset = n.prior_offset, word_offset = n.word_offset
FROM unnest(
    %(category)s::text[], %(prior_offset)s::double precision[], %(word_offset)s::double precision[]
) n (name, prior_offset, word_offset)
WHERE c.name = n.name;
UPDATE streamer_data.words w SET adjustment = 0
WHERE adjustment <> 0 AND word NOT IN (SELECT unnest(%(word)s::text[]));
UPDATE streamer_data.words w SET adjustment = n.adjustment
FROM unnest(%(word)s::text[], %(adjustment)s::double precision[]) n (word, adjustment)
WHERE w.word = n.word;

-- name: classify
SELECT t.place - 1, c.category, c.probability
FROM unnest(%(titles)s::text[], %(descriptions)s::text[])
         WITH ORDINALITY t (title, description, place),
     streamer.classify(coalesce(t.description, '') || ' ' || t.title, %(k)s) WITH ORDINALITY c
ORDER BY t.place, c.ordinality;
