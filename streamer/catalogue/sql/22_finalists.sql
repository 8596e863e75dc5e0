-- The tuned model. model/finalists.py takes the same steps for held-out titles.
--
-- 1. The title's known tokens vote, the rarest first, until they have cast 400 votes. Each gives a
--    category sqrt(n_wc / (n_w + 1)) exp(-0.2 entropy). The 12 with most are the finalists, so the
--    time taken hardly follows the number of categories. The largest categories fill empty places.
-- 2. log_score(c) = the naive Bayes score + T (signal_weights . signals), where
--    T = temperature (1 + the known tokens' weight) ^ temperature_growth.
-- 3. A finalist's share is in proportion to exp(log_score / T).
-- 4. Trust is the chance that the shares hold the right category: see model/trust.py.

-- The part of a naive Bayes score that is the same for all titles whose known tokens weigh `total`.
CREATE OR REPLACE FUNCTION streamer_data.base_score(
    c streamer_data.categories, total double precision, prior_weight double precision,
    products double precision, alpha double precision, vocabulary double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN total = 0 THEN ln(c.products / products)
    ELSE prior_weight * ln(c.products / products) + c.prior_offset
        + total * (ln(alpha / (c.tokens + alpha * vocabulary)) + c.word_offset)
END;

-- PostgreSQL's exp raises an error where others would round to zero.
CREATE OR REPLACE FUNCTION streamer_data.odds(gap double precision, power double precision)
RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN exp(-least(600, gap ^ power));

-- `fit` is from `finalists`. `breadth` is 1 / its levels for a path above the first finalist.
CREATE OR REPLACE FUNCTION streamer_data.trust(
    weights double precision[], fit double precision[], share double precision,
    breadth double precision, cap double precision
) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(cap, 1 / (1 + exp(-greatest(-30, least(30,
    weights[1] + weights[2] * ln(1.001 - share) + weights[3] * fit[1] + weights[4] * fit[2]
    + weights[5] * fit[3] + weights[6] * fit[4] + weights[7] * fit[5] + weights[8] * fit[6]
    + weights[9] * breadth
)))));

-- The finalists' names, scores and shares, in no order, and the place of the `first`. `fit` says how
-- well that one fits the title, and `cap` is the most trust that it gets. All are NULL if no token
-- is known. Starting a join costs more than all the arithmetic, hence the loops.
CREATE OR REPLACE FUNCTION streamer_data.finalists(
    title text, m streamer_data.classifier, OUT names text[], OUT scores double precision[],
    OUT shares double precision[], OUT first integer, OUT fit double precision[],
    OUT cap double precision
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    reading record := streamer_data.read_title(title, m.language, m.tunable);
    cues text[] COLLATE "C" := reading.cues;
    s double precision[];
    alpha double precision := m.alpha;
    w streamer_data.words;
    c record;
    known streamer_data.words[] := '{}';
    vector integer[];
    weights double precision[] := '{}';
    plain boolean[] := '{}';
    token integer := 0;
    -- The sum of the cues' vectors, which are packed into numbers: see the table cue_vectors.
    packed numeric := 0;
    digits bytea;
    hidden double precision[] := array_fill(0::double precision, ARRAY[64]);
    units integer[] := '{}';
    unit integer;
    is_plain boolean;
    plain_words double precision := 0;
    known_words double precision := 0;
    all_tokens double precision := 0;
    vectors integer := 0;
    total double precision := 0;
    spent integer := 0;
    voted integer[] := m.largest_categories;
    counted integer[] := array_fill(0, ARRAY[cardinality(voted)]);
    loudness double precision[] := array_fill(0::double precision, ARRAY[cardinality(voted)]);
    held_by integer[];
    held integer[];
    weight double precision;
    holders double precision;
    value double precision;
    best double precision := 0;
    scale double precision;
    size integer;
    place integer;
    -- By finalist.
    ids integer[];
    votes double precision[];
    sizes double precision[];
    network double precision[];
    named double precision[];
    signals double precision[];
    covered double precision[];
    others double precision[];
BEGIN
    FOR c IN
        SELECT t.cue, k.token, v.vector FROM (SELECT DISTINCT unnest(cues) AS cue) t
        LEFT JOIN LATERAL (
            SELECT products, words AS token FROM streamer_data.words WHERE word = t.cue OFFSET 0
        ) k ON true
        LEFT JOIN LATERAL (SELECT * FROM streamer_data.cue_vectors WHERE cue = t.cue OFFSET 0) v
            ON true
        ORDER BY k.products, t.cue
    LOOP
        IF c.vector IS NOT NULL AND vectors < 10000 THEN
            vectors := vectors + 1;
            packed := packed + c.vector;
        END IF;
        w := c.token;
        CONTINUE WHEN w.word IS NULL AND (c.cue LIKE '^%' OR c.cue LIKE '%!' OR c.cue LIKE '%=%');
        is_plain := streamer_data.is_plain(c.cue);
        all_tokens := all_tokens + 1;
        plain_words := plain_words + is_plain::integer;
        CONTINUE WHEN w.word IS NULL;
        known_words := known_words + is_plain::integer;
        weight := streamer_data.word_weight(w, m.weight_coefficients);
        total := total + weight;
        known := array_append(known, w);
        weights := array_append(weights, weight);
        plain := array_append(plain, is_plain);
        size := cardinality(w.counts);
        CONTINUE WHEN spent > 0 AND spent + size > 400;
        spent := spent + size;
        voted := voted || w.category_ids;
        counted := counted || w.counts;
        loudness := loudness || array_fill(exp(-0.2 * w.entropy) / sqrt(w.products + 1), ARRAY[size]);
    END LOOP;
    IF total = 0 THEN
        RETURN;
    END IF;
    -- In the order of SIGNALS in model/finalists.py. Four tokens are those of two words.
    s := coalesce(
        CASE WHEN all_tokens > 4 THEN m.signal_weights ELSE m.short_signal_weights END,
        '{0,0,0,0,0,0,0,0,0,0}'
    );
    -- The textbook model has no temperature, and is far too sure of itself without one.
    scale := CASE WHEN m.tuned_at IS NULL THEN 0.9 * (1 + total) ^ 0.8
                  ELSE m.temperature * (1 + total) ^ m.temperature_growth END;

    digits := decode(lpad(packed::text, 512, '0'), 'escape');
    FOR i IN 1 .. 64 LOOP
        unit := encode(substr(digits, 8 * i - 7, 8), 'escape')::integer - 5000 * vectors;
        CONTINUE WHEN unit <= 0;
        hidden[i] := unit;
        units := array_append(units, i);
    END LOOP;

    size := 0;
    FOR c IN
        SELECT f.id, f.vote, k.*, v.vector, v.name_tokens, v.name_weights
        FROM (
            SELECT id, sum(sqrt(n) * factor) AS vote
            FROM (SELECT unnest(voted) AS id, unnest(counted) AS n, unnest(loudness) AS factor) e
            GROUP BY id ORDER BY round(sum(sqrt(n) * factor) * 1e6) DESC, id LIMIT 12
        ) f
        CROSS JOIN LATERAL (
            SELECT name, products::double precision, tokens,
                   streamer_data.base_score(k, total, m.prior_weight, m.products, alpha, m.vocabulary)
            FROM streamer_data.categories k WHERE id = f.id OFFSET 0
        ) k
        LEFT JOIN LATERAL (
            SELECT * FROM streamer_data.category_vectors WHERE id = f.id OFFSET 0
        ) v ON true
    LOOP
        size := size + 1;
        ids[size] := c.id;
        names[size] := c.name;
        votes[size] := c.vote;
        sizes[size] := c.products;
        scores[size] := c.base_score;
        value := 0;
        IF c.name_tokens && cues THEN
            FOR i IN 1 .. cardinality(c.name_tokens) LOOP
                IF c.name_tokens[i] = ANY (cues) THEN
                    value := value + c.name_weights[i];
                END IF;
            END LOOP;
        END IF;
        named[size] := value;
        signals[size] := s[1] * ln(c.vote + 0.1) + s[2] * ln(c.products)
            + s[3] * ln((c.tokens + 1) / c.products) + s[9] * value;
        vector := c.vector;
        value := NULL;
        IF vector IS NOT NULL THEN
            value := 0;
            FOREACH unit IN ARRAY units LOOP
                value := value + hidden[unit] * vector[unit];
            END LOOP;
            value := value / 1048576 / sqrt(greatest(vectors, 1));
            best := greatest(best, value);
        END IF;
        network[size] := value;
    END LOOP;

    covered := array_fill(0::double precision, ARRAY[size]);
    others := array_fill(0::double precision, ARRAY[size]);
    FOREACH w IN ARRAY known LOOP
        held_by := w.category_ids;
        held := w.counts;
        holders := w.products + 1;
        token := token + 1;
        FOR i IN 1 .. size LOOP
            -- A binary search, as the ids are in order.
            place := width_bucket(ids[i], held_by);
            CONTINUE WHEN place = 0 OR held_by[place] <> ids[i];
            value := held[place];
            scores[i] := scores[i] + weights[token] * ln(1 + value / alpha);
            signals[i] := signals[i]
                + (s[7] * value / holders + s[8] * sqrt(value / (sizes[i] + 1))) / sqrt(all_tokens);
            IF plain[token] THEN
                covered[i] := covered[i] + 1;
            ELSE
                others[i] := others[i] + 1 / all_tokens;
            END IF;
        END LOOP;
    END LOOP;

    first := 1;
    FOR i IN 1 .. size LOOP
        covered[i] := CASE WHEN plain_words = 0 THEN 1 ELSE covered[i] / plain_words END;
        scores[i] := scores[i] + scale * (
            signals[i] + s[4] * covered[i] + s[5] * (covered[i] - 0.5) ^ 2 + s[6] * others[i]
            + s[10] * coalesce(network[i], best * votes[i] / votes[1])
        );
        IF (scores[i], names[first] COLLATE "C") > (scores[first], names[i] COLLATE "C") THEN
            first := i;
        END IF;
    END LOOP;
    total := 0;
    FOR i IN 1 .. size LOOP
        shares[i] := streamer_data.odds((scores[first] - scores[i]) / scale, 1);
        total := total + shares[i];
    END LOOP;
    FOR i IN 1 .. size LOOP
        shares[i] := shares[i] / total;
    END LOOP;
    -- A guessed word counts as two, of which one is unknown.
    value := covered[first] * (plain_words + 1e-9) / (plain_words + 1e-9 + reading.guessed);
    cap := 1 / (1 + exp(16 * (m.least_coverage - value)) / 9);
    fit := ARRAY[
        covered[first], (known_words + 1) / (plain_words + 1), others[first],
        ln(votes[first] + 0.1), ln(sizes[first]), named[first]
    ];
END $$;
