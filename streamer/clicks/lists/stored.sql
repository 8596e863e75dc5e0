-- name: item_counts
COPY (
    SELECT item_id, fit_id, users, popularity[1], popularity[2] FROM streamer_data.item_lists
    WHERE fit_id <@ (SELECT fits FROM streamer_data.list_serving)
) TO STDOUT CSV;

-- name: hottest_items
SELECT streamer_data.hottest_items(10);

-- name: user_marks
COPY (
    SELECT user_id, items, last_item_id, last_time_us
    FROM streamer_data.list_serving s, unnest(%(user_ids)s::text[]) id,
         streamer_data.user_list(s.fits, id)
) TO STDOUT CSV;
