"""Streamer and its rivals on one broker and one PostgreSQL. docs/benchmarks.md has the method."""
