"""From records to one transaction: the loops, batching and aggregation."""
