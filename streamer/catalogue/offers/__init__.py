"""Offers: placing them in categories, and sending the decisions to Kafka."""
