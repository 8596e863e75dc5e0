"""Exact counts from Kafka in PostgreSQL, with click scores and product categories in SQL."""
