-- name: projections
SELECT name, key, needs FROM streamer_data.projections;

-- name: heavy_users
SELECT DISTINCT user_id FROM streamer_data.withheld_rows;

-- name: apply
SELECT streamer_data.apply_to(
    %(projection)s,
    ROW(
        %(user_id)s::text[], %(item_id)s::text[], %(events)s::bigint[], %(positives)s::bigint[],
        %(time_us)s::bigint[], %(context)s::text[], %(timed)s::boolean[], %(recent)s::bytea,
        %(recent_ends)s::integer[]
    ),
    %(sign)s, %(clock)s::streamer_data.clock
);
