-- name: languages
SELECT array_agg(left(dictname, -length('_stem')) ORDER BY dictname)
FROM pg_catalog.pg_ts_dict
WHERE dictnamespace = 'pg_catalog'::regnamespace AND dictname ~ '_stem$';

-- name: probe
SELECT streamer_data.all_tokens(%(text)s, 'english');

-- name: configure
UPDATE streamer_data.classifier SET
    language = coalesce(%(language)s, language),
    tunable = coalesce(%(model)s = 'tuned', tunable),
    alpha = coalesce(%(alpha)s, alpha),
    changes = changes + 1
WHERE language <> %(language)s OR tunable <> (%(model)s = 'tuned') OR alpha <> %(alpha)s;

-- name: forget_tuning
UPDATE streamer_data.classifier SET
    tuned_at = NULL, alpha = DEFAULT, prior_weight = DEFAULT, weight_coefficients = DEFAULT,
    temperature = DEFAULT, temperature_growth = DEFAULT
WHERE tuned_at IS NOT NULL;
