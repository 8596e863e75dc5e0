-- User and item counts in Flink SQL.
EXECUTE STATEMENT SET BEGIN
INSERT INTO user_counts
SELECT `user`, count(*), count(*) FILTER (WHERE clicked) FROM interactions GROUP BY `user`;
INSERT INTO item_counts
SELECT item, count(*), count(*) FILTER (WHERE clicked) FROM interactions GROUP BY item;
END;
