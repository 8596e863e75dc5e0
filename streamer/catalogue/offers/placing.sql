-- name: set_probability
UPDATE streamer_data.classifier SET assign_probability = %(probability)s
WHERE assign_probability <> %(probability)s;

-- name: set_topic
UPDATE streamer_data.classifier SET assignments_topic = %(topic)s
WHERE assignments_topic IS DISTINCT FROM %(topic)s;

-- name: announce_all
DELETE FROM streamer_data.unsent_assignments;
SELECT streamer_data.announce(ARRAY(
    SELECT id FROM streamer_data.catalogue WHERE decided_by = 'model'
    UNION ALL
    SELECT id FROM streamer_data.product_edits
));

-- name: place
SELECT * FROM streamer_data.place_offers(%(most)s, %(eager)s);

-- name: has_untried
SELECT min(round) = 0 FROM streamer_data.waiting_offers;
