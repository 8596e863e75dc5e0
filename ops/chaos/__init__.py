"""Exactness under faults, and steadiness over time. See docs/chaos.md."""
