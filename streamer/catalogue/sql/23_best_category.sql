-- A path's probability is the share of the finalists at or below it, times the trust in that share.
-- The paths tried are those of the first finalist, from the longest.
CREATE OR REPLACE FUNCTION streamer.best_category(
    title text, min_probability double precision DEFAULT 0.9
) RETURNS TABLE (category text, probability double precision)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 1
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
DECLARE
    m streamer_data.classifier := (SELECT c FROM streamer_data.classifier c);
    f record;
    levels text[];
    share double precision;
BEGIN
    IF NOT min_probability BETWEEN 0 AND 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'min_probability is %s: pass a number from 0 to 1, such as 0.9.', min_probability
        );
    END IF;
    f := streamer_data.finalists(title, m);
    levels := string_to_array(f.names[f.first], m.category_separator);
    FOR depth IN REVERSE coalesce(cardinality(levels), 0) .. 1 LOOP
        category := array_to_string(levels[:depth], m.category_separator);
        IF depth = cardinality(levels) THEN
            share := f.shares[f.first];
            probability := share * streamer_data.trust(m.trust_weights, f.fit, share, 0, f.cap);
        ELSE
            CONTINUE WHEN btrim(levels[depth]) = '';
            category := rtrim(category);
            probability := 0;
        END IF;
        -- The first finalist may itself be the parent of others.
        SELECT least(sum(s), 1) INTO share FROM unnest(f.names, f.shares) u (name, s)
        WHERE streamer_data.is_under(name, category, m.category_separator);
        IF depth < cardinality(levels) OR share > f.shares[f.first] THEN
            probability := greatest(probability, share * streamer_data.trust(
                m.parent_trust_weights, f.fit, share, 1 / depth::double precision, f.cap
            ));
        END IF;
        IF probability >= min_probability THEN
            RETURN NEXT;
            RETURN;
        END IF;
    END LOOP;
END $$;

COMMENT ON FUNCTION streamer.best_category IS
    'The deepest path that is right with at least that probability: a category, or a parent of '
    'several. No row if there is none, as for a title that is foreign to the catalogue.';
