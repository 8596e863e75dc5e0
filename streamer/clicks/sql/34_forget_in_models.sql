-- For forget_user. A cycle under way leaves these users out of what it writes later, by their markers.

CREATE OR REPLACE FUNCTION streamer_data.forget_in_models(user_ids text[])
RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
    DELETE FROM streamer_data.user_weights
    WHERE fit_id = ANY (ARRAY(SELECT id FROM streamer_data.fits))
      AND user_id = ANY (user_ids COLLATE "C");
    DELETE FROM streamer_data.user_lists WHERE user_id = ANY (user_ids COLLATE "C");
END;
