-- probability = odds / (1 + odds + the odds of each rival, times its rivalry).
--
-- The 1 stands for a product that the catalogue lacks. The weights are the output of
-- ops/benchmarks/matching/weights.py: run it again after any change to the evidence.

CREATE OR REPLACE FUNCTION streamer.same_product(title text, k integer DEFAULT 3)
RETURNS TABLE (product_id text, title text, probability double precision)
LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH weighed AS MATERIALIZED (
        SELECT n, id, title, rivalry, exp(
            -0.9 + 0.5 * identical + 1.0 * any_code + 2.9 * code + 0.4 * model + 2.1 * shared
            + 1.1 * lacks_nothing + 0.6 * adds_nothing - 0.7 * lacked - 0.5 * added - 1.2 * misspelt
            - 0.7 * first_word - 3.0 * both_first_words - 0.5 * last_word - 0.2 * added_number
            - 1.0 * both_numbers - 2.5 * after_number - 1.3 * suffix - 2.2 * edition
            - 4.3 * accessory - 3.1 * other_code - 0.8 * other_number - 2.0 * other_amount
            - 1.9 * other_colour - 1.1 * other_word - 0.6 * telling_lacked - 0.2 * telling_added
            - 0.9 * as_good
        ) AS odds
        FROM streamer_data.match_evidence($1, least(k, 1000))
    )
    SELECT id, title, round(1e9 * odds / (1 + odds + (
        SELECT sum(weight * rival)
        FROM unnest(w.rivalry, ARRAY(SELECT odds FROM weighed WHERE n <= 10 ORDER BY n))
            r (weight, rival)
    ))) / 1e9 AS probability
    FROM weighed w ORDER BY probability DESC, n LIMIT greatest(k, 0)
$$;

COMMENT ON FUNCTION streamer.same_product IS
    'The k stored products, at most 1,000, that are likeliest to be the one that this title names, '
    'best first, each with the probability that it is. All are low if the catalogue lacks the '
    'product. Offers count, and a plain example has no product_id.';
