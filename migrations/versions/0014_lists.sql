-- `likes` now holds the item of every row that has a weight, the oldest first. The times and
-- weights are those of the last items. `position` orders rows whose times are equal. Rows from
-- before this revision have none of the three, until the worker has written them again.
ALTER TABLE streamer_data.likes ADD position bigint, ADD times_us bigint[], ADD weights real[];
