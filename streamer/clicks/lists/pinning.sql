-- name: pin
-- Clearing `changes` makes the next cycle run, which makes the users' lists with this model.
UPDATE streamer_data.list_serving SET pinned = %(model)s, changes = NULL;
SELECT list_reason FROM streamer.serving_model;
