"""Sources, offsets, counts, history and rejects. `batch` is the transaction that writes them."""
