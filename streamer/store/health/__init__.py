"""Heartbeats, and what `status` and the dashboard read."""
