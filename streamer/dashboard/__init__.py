"""The operations page, metrics and health check. Reads the public views only."""
