"""The mathematics of lists. No I/O."""
