-- A field of context has at most 1,000 values, and any later one counts as `(other)`. A field such
-- as an address would otherwise give every event a count of its own.

-- The values in these contexts that are not counted yet, and whether there is room for each.
CREATE OR REPLACE FUNCTION streamer_data.new_context_values(contexts text[])
RETURNS TABLE (field text, value text, fits boolean) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH given AS (
        SELECT f.key COLLATE "C" AS field, f.value COLLATE "C" AS value, min(c.place) AS place
        FROM unnest(contexts) WITH ORDINALITY c (context, place), json_each_text(c.context::json) f
        GROUP BY 1, 2
    ), new AS (
        SELECT * FROM given g
        WHERE (SELECT true FROM streamer_data.context_counts c
               WHERE (c.field, c.value) = (g.field, g.value)) IS NULL
    ), sizes (field, known) AS MATERIALIZED (
        SELECT f.field, (SELECT count(*) FROM streamer_data.context_counts c WHERE c.field = f.field)
        FROM (SELECT DISTINCT new.field FROM new) f
    )
    SELECT n.field COLLATE "default", n.value COLLATE "default",
           sizes.known + row_number() OVER (PARTITION BY n.field ORDER BY n.place) <= 1000
    FROM new n JOIN sizes ON sizes.field = n.field;
END $$;

-- Each of these contexts that has a value past the limit, and the context that it counts as.
CREATE OR REPLACE FUNCTION streamer_data.capped_contexts(contexts text[])
RETURNS TABLE (given text, capped text) LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    any_fits boolean := (SELECT bool_or(fits) FROM streamer_data.new_context_values(contexts));
BEGIN
    IF any_fits IS NULL THEN
        RETURN;
    ELSIF any_fits THEN
        -- Until the commit, so that two writers cannot both take the last place.
        LOCK streamer_data.context_lock IN EXCLUSIVE MODE;
    END IF;
    RETURN QUERY
    SELECT c, json_object_agg(
        f.key, CASE WHEN n.field IS NULL THEN f.value ELSE '(other)' END ORDER BY f.key
    )::text
    FROM unnest(contexts) c CROSS JOIN json_each_text(c::json) f
    LEFT JOIN streamer_data.new_context_values(contexts) n
        ON (n.field, n.value) = (f.key, f.value) AND NOT n.fits
    GROUP BY c HAVING count(n.field) > 0;
END $$;

CREATE OR REPLACE VIEW streamer.context_rates AS
SELECT field, value, events, positives, p AS probability,
       -- Wilson's interval.
       greatest((p + z2 / (2 * n) - reach) / (1 + z2 / n), 0) AS low,
       least((p + z2 / (2 * n) + reach) / (1 + z2 / n), 1) AS high
FROM streamer_data.context_counts, LATERAL (
    SELECT streamer_data.rate(events, positives), greatest(events, positives)::double precision,
           3.841458820694124::double precision
) AS sample (p, n, z2), sqrt(z2 * (p * (1 - p) / n + z2 / (4 * n * n))) AS reach;

COMMENT ON VIEW streamer.context_rates IS
    'The counts for each value of each field of `context`, as of the last commit.';
COMMENT ON COLUMN streamer.context_rates.field IS 'The field, as the mapping names it.';
COMMENT ON COLUMN streamer.context_rates.value IS
    'Its value. Past 1,000 values of a field, the rest are `(other)`.';
COMMENT ON COLUMN streamer.context_rates.events IS 'Impressions and labelled events.';
COMMENT ON COLUMN streamer.context_rates.positives IS 'Clicks and positive events.';
COMMENT ON COLUMN streamer.context_rates.probability IS 'positives / greatest(events, positives).';
COMMENT ON COLUMN streamer.context_rates.low IS
    'The lower end of its 95% interval, which takes events as independent.';
COMMENT ON COLUMN streamer.context_rates.high IS 'The upper end.';
