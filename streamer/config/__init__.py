"""Typed settings, validated once."""
