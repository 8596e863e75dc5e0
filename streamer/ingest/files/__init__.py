"""From files: `load`, `send` and `classify`."""
