"""The periodic cycle: fit, evaluate, publish and tidy."""
