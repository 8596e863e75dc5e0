-- A person's edits. Each takes the lock that every writer of products takes, and changes the
-- products and the word counts in the caller's transaction.

-- What `streamer grant --edit` opens.
CREATE OR REPLACE VIEW streamer_data.edit_functions AS
SELECT identity FROM streamer_data.definitions
WHERE identity ~ '^streamer[.](set_category|rename_category|delete_product)[(]';

-- A name as the decoder would store it.
CREATE OR REPLACE FUNCTION streamer_data.category_name(given text)
RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    name text := normalize(btrim(given, E' \t\r\n\u00a0\u3000'), NFC);
BEGIN
    IF coalesce(name, '') = '' OR octet_length(name) > 512 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'A category needs a name of 1 to 512 bytes.';
    END IF;
    RETURN name;
END $$;

CREATE OR REPLACE FUNCTION streamer_data.distinct_names(names text[])
RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(
    SELECT name FROM unnest(names) WITH ORDINALITY AS n (name, place) GROUP BY name ORDER BY min(place)
);

-- Takes the labels `gone` out of the word counts, and puts `added` in.
CREATE OR REPLACE FUNCTION streamer_data.recount(
    gone streamer_data.label[], added streamer_data.label[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM (
        SELECT array_agg(title) AS titles, array_agg(description) AS descriptions,
               array_agg(category) AS categories, array_agg(sign) AS signs
        FROM (
            SELECT *, -1 AS sign FROM (SELECT * FROM unnest(gone) EXCEPT ALL SELECT * FROM unnest(added)) g
            UNION ALL
            SELECT *, 1 FROM (SELECT * FROM unnest(added) EXCEPT ALL SELECT * FROM unnest(gone)) a
        ) changes
        HAVING count(*) > 0
    ) c, streamer_data.count_products(titles, descriptions, categories, signs);
END $$;

-- Stores a person's decision: the categories `chosen`, or that the product is `deleted`. With
-- neither, the product goes back to its feed. versions.py applies the same to later versions.
CREATE OR REPLACE FUNCTION streamer_data.decide(product_id text, chosen text[], deleted boolean)
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    wanted text COLLATE "C" := product_id;
    labels streamer_data.label[];
    held record;
    names text[];
    decider text;
    was_edited boolean;
BEGIN
    PERFORM FROM streamer_data.classifier FOR UPDATE;
    DELETE FROM streamer_data.product_edits WHERE id = wanted;
    was_edited := FOUND;
    SELECT * INTO held FROM streamer_data.versions WHERE id = wanted AND state <> 'outranked';
    IF held.feed IS NULL AND (chosen IS NOT NULL OR held.id IS NULL AND NOT was_edited) THEN
        RAISE no_data_found USING MESSAGE = format(
            'There is no product %s: `streamer.products` has their ids.', quote_nullable(product_id)
        );
    ELSIF chosen IS NOT NULL OR deleted THEN
        INSERT INTO streamer_data.product_edits VALUES (wanted, chosen);
    ELSIF NOT was_edited THEN
        RETURN;
    END IF;
    IF held.feed IS NULL THEN
        RETURN;
    END IF;

    names := coalesce(chosen, held.feed);
    decider := CASE WHEN chosen IS NOT NULL THEN 'person' WHEN names <> '{}' THEN 'feed' END;
    labels := ARRAY(
        SELECT (title, description, category)::streamer_data.label
        FROM streamer_data.labels WHERE id = wanted
    );
    UPDATE streamer_data.products
    SET state = CASE WHEN deleted THEN 'deleted' ELSE 'live' END, decided_by = decider,
        category = names[1], more_categories = names[2:], probability = NULL,
        feed_categories = CASE WHEN decider IS DISTINCT FROM 'feed' THEN held.feed END
    WHERE ctid = held.place;
    PERFORM streamer_data.recount(labels, ARRAY(
        SELECT (title, description, category)::streamer_data.label
        FROM streamer_data.labels WHERE id = wanted
    ));
    PERFORM streamer_data.queue_offers(ARRAY[wanted]), streamer_data.announce(ARRAY[wanted]);
END $$;

CREATE OR REPLACE FUNCTION streamer.set_category(product_id text, categories text[])
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(cardinality(categories), 0) NOT BETWEEN 1 AND 100 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'A product takes 1 to 100 categories.';
    END IF;
    PERFORM streamer_data.decide(product_id, streamer_data.distinct_names(
        ARRAY(SELECT streamer_data.category_name(name) FROM unnest(categories) name)
    ), false);
END $$;

COMMENT ON FUNCTION streamer.set_category IS 'Puts a product in several categories.';

CREATE OR REPLACE FUNCTION streamer.set_category(product_id text, category text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM streamer_data.decide(
        product_id,
        CASE WHEN category IS NOT NULL THEN ARRAY[streamer_data.category_name(category)] END,
        false
    );
END $$;

COMMENT ON FUNCTION streamer.set_category IS
    'Puts a product in this category alone, whatever its records say now or later, and trains the '
    'model on it. NULL withdraws a person''s decision, a deletion included.';

CREATE OR REPLACE FUNCTION streamer.delete_product(product_id text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM streamer_data.decide(product_id, NULL, true);
END $$;

COMMENT ON FUNCTION streamer.delete_product IS
    'Removes a product from the catalogue, the word counts and all lists, whatever its records say '
    'later. `set_category` brings it back.';

CREATE OR REPLACE FUNCTION streamer_data.all_moved(names text[], old text, new text, separator text)
RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN streamer_data.distinct_names(
    ARRAY(SELECT streamer_data.moved(name, old, new, separator) FROM unnest(names) name)
);

CREATE OR REPLACE FUNCTION streamer.rename_category(old text, new text)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET jit = off AS $$
DECLARE
    source text COLLATE "C" := streamer_data.category_name($1);
    target text COLLATE "C" := streamer_data.category_name($2);
    parting text;
    merging text[] COLLATE "C";
    gone streamer_data.label[];
    added streamer_data.label[];
    decided text[];
    found_any boolean;
    changed bigint;
BEGIN
    SELECT category_separator INTO parting FROM streamer_data.classifier FOR UPDATE;
    -- A category whose new name is free keeps its counts and its tuning. The others merge.
    merging := ARRAY(
        SELECT c.name
        FROM streamer_data.categories c JOIN streamer_data.categories taken
          ON taken.name = streamer_data.moved(c.name, source, target, parting) AND taken.id <> c.id
    );
    PERFORM streamer_data.category_name(streamer_data.moved(name, source, target, parting))
    FROM streamer_data.categories WHERE streamer_data.is_under(name, source, parting);
    UPDATE streamer_data.categories SET name = streamer_data.moved(name, source, target, parting)
    WHERE streamer_data.is_under(name, source, parting) AND name <> ALL (merging);

    -- A product that is in a merging category is counted again.
    SELECT array_agg((title, description, CASE
        WHEN name = ANY (merging) THEN name ELSE streamer_data.moved(name, source, target, parting)
    END)::streamer_data.label) INTO gone
    FROM streamer_data.catalogue, unnest(categories) name
    WHERE merging <> '{}' AND categories && merging AND decided_by IN ('feed', 'person');

    WITH affected AS MATERIALIZED (
        SELECT place, categories && merging AS merges,
               streamer_data.all_moved(categories, source, target, parting) AS names,
               categories AS old_names
        FROM (
            SELECT ctid AS place, streamer_data.listed(category, more_categories) AS categories
            FROM streamer_data.products
            WHERE streamer_data.is_under(category, source, parting)
               OR (more_categories <> '{}' OR feed_categories <> '{}')
                  AND streamer_data.in_category(more_categories || feed_categories, source, parting)
        ) named
    ), updated AS (
        UPDATE streamer_data.products p
        SET category = a.names[1], more_categories = a.names[2:],
            feed_categories = streamer_data.all_moved(feed_categories, source, target, parting)
        FROM affected a WHERE p.ctid = a.place
        RETURNING p.id, p.title, p.description, p.decided_by, a.names, a.merges,
                  p.state = 'live' AND a.names <> a.old_names AS moved, p.state = 'live' AS live
    )
    SELECT count(*) > 0, count(*) FILTER (WHERE moved),
           array_agg(id) FILTER (WHERE moved AND decided_by IN ('person', 'model')),
           ARRAY(
               SELECT (title, description, name)::streamer_data.label FROM updated, unnest(names) name
               WHERE merges AND live AND decided_by IN ('feed', 'person')
           )
    INTO found_any, changed, decided, added FROM updated;
    IF NOT found_any THEN
        RAISE no_data_found USING MESSAGE = format(
            'No product is in the category %L: `streamer.category_priors` has the names.', source
        );
    END IF;
    PERFORM streamer_data.recount(gone, added);

    INSERT INTO streamer_data.renames (old, new) VALUES (source, target);
    UPDATE streamer_data.classifier SET changes = changes + 1;
    UPDATE streamer_data.product_edits
    SET categories = streamer_data.all_moved(categories, source, target, parting)
    WHERE streamer_data.in_category(categories, source, parting);
    UPDATE streamer_data.waiting_offers
    SET suggestions = streamer_data.all_moved(suggestions, source, target, parting)
    WHERE streamer_data.in_category(suggestions, source, parting);
    UPDATE streamer_data.suspect_labels
    SET category = streamer_data.moved(category, source, target, parting),
        suggestions = streamer_data.all_moved(suggestions, source, target, parting)
    WHERE streamer_data.in_category(array_append(suggestions, category), source, parting);
    INSERT INTO streamer_data.own_assignments (decided_at, id, category)
    SELECT decided_at, id, streamer_data.moved(category, source, target, parting)
    FROM streamer_data.own_assignments WHERE streamer_data.is_under(category, source, parting)
    ON CONFLICT DO NOTHING;
    PERFORM streamer_data.announce(decided);
    RETURN changed;
END $$;

COMMENT ON FUNCTION streamer.rename_category IS
    'Renames a category and those below it, in stored products and in later records, and returns '
    'how many products moved. A name that exists already takes them in.';
