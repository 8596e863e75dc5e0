-- Tries up to `most` waiting offers, the new ones first. Returns how many were new, and how many
-- were tried again.
--
-- When the model has changed, a new round tries every waiting offer again. After a round comes a
-- rest of twenty times its length, so a catalogue that changes all day costs little. A caller that
-- is `eager` takes no rest, and waits its turn where others give way.
CREATE OR REPLACE FUNCTION streamer_data.place_offers(
    most integer, eager boolean, OUT new_offers integer, OUT retried integer
) LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    started timestamptz := clock_timestamp();
    state streamer_data.placing;
    m record;
    is_due boolean;
    tries streamer_data.offer_tries[];
BEGIN
    new_offers := 0;
    retried := 0;
    SELECT products, assign_probability,
           concat_ws(' ', changes, extract(epoch FROM tuned_at), assign_probability) AS name,
           (SELECT count(*) FROM streamer_data.renames) AS renames
    INTO m FROM streamer_data.classifier;
    SELECT * INTO state FROM streamer_data.placing;
    is_due := (SELECT min(round) FROM streamer_data.waiting_offers) < state.round;
    -- An idle call takes no lock, and so writes nothing.
    IF is_due IS NULL OR NOT is_due AND (
        state.model = m.name OR NOT eager AND started < state.worked_at + 20 * state.spent
    ) THEN
        RETURN;
    ELSIF eager THEN
        SELECT * INTO state FROM streamer_data.placing FOR UPDATE;
    ELSE
        SELECT * INTO state FROM streamer_data.placing FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    END IF;
    IF state.model <> m.name AND (eager OR NOT is_due OR state.model = '') THEN
        UPDATE streamer_data.placing SET round = round + 1, model = m.name, spent = '0'
        RETURNING * INTO state;
    END IF;

    tries := ARRAY(
        SELECT ROW(w.id, w.title, w.round, best.category, coalesce(best.probability, likely.first, 0),
                   coalesce(likely.categories, '{}'))::streamer_data.offer_tries
        FROM (
            SELECT * FROM streamer_data.waiting_offers WHERE round < state.round
            ORDER BY round, arrived_at LIMIT most
        ) w
        LEFT JOIN LATERAL streamer.best_category(w.title, m.assign_probability) best ON true,
        LATERAL (
            SELECT array_agg(c.category ORDER BY c.ordinality) AS categories, max(c.probability) AS first
            FROM streamer.classify(w.title, 3) WITH ORDINALITY c WHERE best.category IS NULL
        ) likely
    );
    SELECT count(*) FILTER (WHERE round = 0), count(*) FILTER (WHERE round > 0)
    INTO new_offers, retried FROM unnest(tries);
    IF retried > 0 THEN
        UPDATE streamer_data.placing
        SET spent = spent + (clock_timestamp() - started), worked_at = clock_timestamp();
    END IF;

    -- Only now do other writers wait. While a catalogue is still pouring in, the model that just
    -- decided lacked too much of it, and its answers are dropped.
    PERFORM FROM streamer_data.classifier FOR UPDATE;
    IF (SELECT abs(products - m.products) <= 0.05 * products FROM streamer_data.classifier)
        AND m.renames = (SELECT count(*) FROM streamer_data.renames)
    THEN
        PERFORM streamer_data.store_tries(tries, state.round);
    END IF;
END $$;

-- An offer that has changed since its try is left alone.
CREATE OR REPLACE FUNCTION streamer_data.store_tries(tries streamer_data.offer_tries[], this_round bigint)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_mergejoin = off
SET enable_hashjoin = off SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    placed text[];
BEGIN
    UPDATE streamer_data.waiting_offers w
    SET round = this_round, probability = t.probability, suggestions = t.suggestions
    FROM unnest(tries) t WHERE w.id = t.id AND w.title = t.title AND t.category IS NULL;
    WITH changed AS (
        UPDATE streamer_data.products p
        SET category = t.category, probability = t.probability, decided_by = 'model'
        FROM unnest(tries) t, LATERAL (
            SELECT place, title, decided_by FROM streamer_data.catalogue WHERE id = t.id OFFSET 0
        ) offer
        WHERE p.ctid = offer.place AND offer.decided_by IS NULL AND offer.title = t.title
          AND t.category IS NOT NULL
        RETURNING p.id
    )
    SELECT array_agg(id) INTO placed FROM changed;
    PERFORM streamer_data.queue_offers(placed), streamer_data.announce(placed);
END $$;
