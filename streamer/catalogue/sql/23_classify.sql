-- log_score(c) = prior_weight ln P(c) + prior_offset(c)
--                + sum of weight(w) (ln P(w|c) + word_offset(c)), over the title's known tokens.
--
-- With W the sum of their weights, that sum needs the non-zero counts only:
--     W (ln(alpha / (N_c + alpha V)) + word_offset(c)) + sum of weight(w) ln(1 + n_wc / alpha)
--
-- That is the score of the textbook model, whose probabilities are its softmax. The tuned model adds
-- to it, for a few finalists. With no known token, log_score is ln P(c) and the probability is P(c).

-- Naive Bayes for every category. What release 0.1.0 tuned serves in this way until the next cycle:
-- probability(c) is in proportion to exp(-((best log_score - log_score(c)) / T) ^ gap_power).
CREATE OR REPLACE FUNCTION streamer_data.naive_bayes(
    title text, m streamer_data.classifier, k integer
) RETURNS TABLE (category text, probability double precision, log_score double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    title_tokens text[] COLLATE "C";
    evidence double precision[];
    ids integer[];
    held integer[];
    smoothing double precision;
    weight double precision;
    total double precision := 0;
    scale double precision := 1;
    power double precision := 1;
    best double precision;
    all_odds double precision;
BEGIN
    smoothing := m.alpha;
    title_tokens := (streamer_data.read_title(title, m.language, m.tunable)).cues;
    evidence := array_fill(0::double precision, ARRAY[m.last_category_id]);
    FOR ids, held, weight IN
        SELECT w.category_ids, w.counts, streamer_data.word_weight(w, m.weight_coefficients)
        FROM streamer_data.words w WHERE w.word = ANY (title_tokens)
    LOOP
        total := total + weight;
        FOR i IN 1 .. cardinality(ids) LOOP
            evidence[ids[i]] := evidence[ids[i]] + weight * ln(1 + held[i] / smoothing);
        END LOOP;
    END LOOP;
    IF total > 0 THEN
        scale := m.temperature * (1 + total) ^ m.temperature_growth;
        power := m.gap_power;
    END IF;

    FOR category, log_score IN
        SELECT c.name, evidence[c.id] + streamer_data.base_score(
            c, total, m.prior_weight, m.products, smoothing, m.vocabulary
        ) AS score
        FROM streamer_data.categories c ORDER BY score DESC, c.name LIMIT greatest(k, 0)
    LOOP
        IF best IS NULL THEN
            best := log_score;
            SELECT sum(streamer_data.odds((best - (evidence[c.id] + streamer_data.base_score(
                c, total, m.prior_weight, m.products, smoothing, m.vocabulary
            ))) / scale, power)) INTO all_odds
            FROM streamer_data.categories c;
        END IF;
        probability := streamer_data.odds((best - log_score) / scale, power) / all_odds;
        RETURN NEXT;
    END LOOP;
END $$;

-- The settings keep the plans that were made while the tables were small from scanning them once
-- they are large.
CREATE OR REPLACE FUNCTION streamer.classify(title text, k integer DEFAULT 3)
RETURNS TABLE (category text, probability double precision, log_score double precision)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 3
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
DECLARE
    m streamer_data.classifier := (SELECT c FROM streamer_data.classifier c);
    f record;
    trust double precision;
    last double precision;
BEGIN
    IF m.signal_weights IS NOT NULL THEN
        f := streamer_data.finalists(title, m);
        IF f.first IS NOT NULL THEN
            trust := streamer_data.trust(m.trust_weights, f.fit, f.shares[f.first], 0, f.cap);
        END IF;
    END IF;
    IF trust IS NULL THEN
        RETURN QUERY SELECT * FROM streamer_data.naive_bayes(title, m, k);
        RETURN;
    END IF;
    -- What is not trusted is spread evenly over all categories.
    FOR category, probability, log_score IN
        SELECT name, share * trust + (1 - trust) / m.categories, score
        FROM (SELECT unnest(f.names), unnest(f.shares), unnest(f.scores)) u (name, share, score)
        ORDER BY score DESC, name COLLATE "C" LIMIT greatest(k, 0)
    LOOP
        RETURN NEXT;
    END LOOP;
    IF k > cardinality(f.names) THEN
        last := log_score;
        RETURN QUERY
        SELECT c.name COLLATE "default", (1 - trust) / m.categories,
               last + ln(c.products / m.products::double precision)
        FROM streamer_data.categories c WHERE c.name <> ALL (f.names)
        ORDER BY c.products DESC, c.name LIMIT k - cardinality(f.names);
    END IF;
END $$;

COMMENT ON FUNCTION streamer.classify IS
    'The k likeliest categories of a title, best first. An unknown word gives way to its parts or '
    'its nearest spelling, if any; with no known token, the probabilities are the priors.';
