"""Finding the stored product that a title names. The search and the scoring are in ../sql/24_*."""
