"""Commands: parsing, wiring and printing."""
