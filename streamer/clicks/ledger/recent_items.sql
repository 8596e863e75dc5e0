-- name: item_bits
SELECT string_agg(int8send(streamer_data.item_bits(id)), '') FROM unnest(%(item_ids)s::text[]) id;
