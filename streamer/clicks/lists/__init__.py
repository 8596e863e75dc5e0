"""Recommendations and similar items: their models, evaluation, storage and SQL."""
