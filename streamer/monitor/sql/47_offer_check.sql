CREATE OR REPLACE VIEW streamer_data.offer_check AS
SELECT finding.*
FROM streamer.product_totals t, LATERAL (
    SELECT
        (SELECT now() - arrived_at FROM streamer_data.waiting_offers WHERE round = 0
         ORDER BY arrived_at LIMIT 1) AS untried_for,
        (SELECT now() - decided_at FROM streamer_data.unsent_assignments
         ORDER BY number LIMIT 1) AS unsent_for,
        (SELECT error FROM streamer_data.sending) AS error,
        (SELECT assignments_topic FROM streamer_data.classifier) AS topic,
        (SELECT s.name FROM streamer_data.sources s
         JOIN streamer_data.product_counts c ON c.source_id = s.id AND c.products > 0
         WHERE s.maps_category AND s.retired_at IS NULL
         GROUP BY s.id HAVING bool_and(c.decided_by <> 'feed') AND bool_or(c.decided_by <> 'person')
         ORDER BY s.id LIMIT 1) AS mismapped
) found, LATERAL (
    SELECT state, message FROM (VALUES
        (1, mismapped IS NOT NULL, 'warning', format(
            'No product of `%1$s` has a category where its mapping looks: correct the path and run'
            ' `streamer rebuild %1$s`, or set `fields.category = []` if it has only offers.',
            mismapped)),
        (2, t.waiting > 0 AND t.from_feeds + t.by_people = 0, 'warning',
            'No product has a category, so no offer can be placed: map `category` (`streamer'
            ' inspect` shows what is read), or load products that have one.'),
        (3, unsent_for > '1 min' OR unsent_for IS NOT NULL AND error IS NOT NULL, 'warning', format(
            'Assignments have waited %s to be sent to `%s`. %s',
            streamer_data.duration(unsent_for), topic,
            coalesce(error, 'Run a consumer or a worker that has `kafka_servers`.'))),
        (4, untried_for > '1 min', 'warning', format(
            'New offers have waited %s to be placed: a consumer or a worker has to be running.',
            streamer_data.duration(untried_for))),
        (5, t.placed + t.waiting > 0, 'ok', format(
            '%s placed, and %s waiting for a category.',
            streamer_data.counted_noun(t.placed, 'offer'), to_char(t.waiting, 'FM999,999,999,990'))),
        (6, true, 'ok', 'No offers yet.')
    ) AS findings (rank, holds, state, message)
    WHERE holds ORDER BY rank LIMIT 1
) AS finding;
