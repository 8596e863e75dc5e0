-- What follows a change of who decides a product's category. The caller holds the classifier's
-- lock, so messages are numbered in the order of their commits. A plan that was kept from when the
-- tables were small could read all of them, so each call is planned anew.

-- An offer keeps its place and its suggestions for as long as its title stays the same.
CREATE OR REPLACE FUNCTION streamer_data.queue_offers(ids text[])
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
    DELETE FROM streamer_data.waiting_offers w
    WHERE id = ANY (ids COLLATE "C") AND NOT EXISTS (
        SELECT FROM streamer_data.catalogue
        WHERE id = w.id AND title = w.title AND decided_by IS NULL OFFSET 0
    );
    INSERT INTO streamer_data.waiting_offers (id, title)
    SELECT id, title FROM streamer_data.catalogue
    WHERE id = ANY (ids COLLATE "C") AND decided_by IS NULL
    ON CONFLICT DO NOTHING;
END $$;

-- Writes a message with each product's present state, if `assignments_topic` is set.
CREATE OR REPLACE FUNCTION streamer_data.announce(ids text[])
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
    IF (SELECT assignments_topic IS NULL FROM streamer_data.classifier) THEN
        RETURN;
    END IF;
    INSERT INTO streamer_data.unsent_assignments (id, value)
    SELECT wanted, (
        SELECT row_to_json(message) FROM (
            SELECT id AS product_id, title, category, categories, probability, decided_by
            FROM streamer_data.catalogue WHERE id = wanted COLLATE "C"
        ) message
    )
    FROM unnest(ids) wanted;
    INSERT INTO streamer_data.own_assignments (id, category)
    SELECT id, category FROM streamer_data.catalogue
    WHERE id = ANY (ids COLLATE "C") AND decided_by = 'model'
    ON CONFLICT DO NOTHING;
END $$;

-- The name after one rename. When a category moves below itself, what is there already stays.
CREATE OR REPLACE FUNCTION streamer_data.moved(name text, old text, new text, separator text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN NOT streamer_data.is_under(name, old, separator)
        OR length(new) > length(old) AND streamer_data.is_under(name, new, separator)
    THEN name ELSE new || substr(name, length(old) + 1)
END;

-- A record's category after every rename so far.
CREATE OR REPLACE FUNCTION streamer_data.renamed(name text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    step record;
BEGIN
    FOR step IN
        SELECT r.old AS source, r.new AS target, m.category_separator
        FROM streamer_data.renames r, streamer_data.classifier m ORDER BY r.number
    LOOP
        name := streamer_data.moved(name, step.source, step.target, step.category_separator);
    END LOOP;
    RETURN name;
END $$;
