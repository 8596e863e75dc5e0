"""The classifier, its tuning and its evaluation: arrays in, arrays out. No I/O."""
