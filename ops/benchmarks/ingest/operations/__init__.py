"""Times of the commands and SQL functions that have no benchmark of their own."""
