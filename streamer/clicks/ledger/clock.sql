-- name: next
SELECT clock::text, clock.time_us, streamer_data.minutes_from(clock.time_us),
       streamer_data.hours_from(clock.time_us)
FROM streamer_data.next_clock(%(user_id)s::text[], %(time_us)s::bigint[], %(timed)s::boolean[]) clock;
