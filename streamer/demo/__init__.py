"""A tour of the product on synthetic data."""
