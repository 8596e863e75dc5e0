"""A fit as a map over shards of users and a sum of what comes back: in threads, or on Dask."""
