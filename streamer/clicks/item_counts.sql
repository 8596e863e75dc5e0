-- name: items
COPY (
    SELECT events, positives, withheld_events, withheld_positives, decayed_us,
           s[1], s[2], s[3], s[4], s[5], s[6], s[7], p[1], p[2], p[3], p[4], p[5], p[6], p[7], item_id
    FROM streamer_data.item_counts, LATERAL (SELECT decayed_skips, decayed_positives) AS d (s, p)
    WHERE %(whole)s OR last_event_at >= least(streamer_data.instant(%(start_us)s), coalesce((
        SELECT last_event_at FROM streamer_data.item_counts ORDER BY 1 DESC OFFSET %(least)s LIMIT 1
    ), '-infinity'))
) TO STDOUT CSV;

-- name: withheld
COPY (
    SELECT user_id, item_id, context, CASE WHEN timed THEN time_us ELSE -1::bigint << 61 END, events,
           positives, id, (time_us >= %(judged_us)s)::text
    FROM streamer_data.withheld_rows WHERE time_us >= %(start_us)s
    UNION ALL
    SELECT NULL, item_id, NULL, NULL, sum(events), sum(positives), NULL, 'false'
    FROM streamer_data.withheld_rows WHERE time_us < %(start_us)s GROUP BY item_id
) TO STDOUT CSV;

-- name: withheld_totals
SELECT withheld_events, withheld_positives FROM streamer_data.totals;
