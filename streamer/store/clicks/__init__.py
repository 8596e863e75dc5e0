"""Examples out for fitting; fits, evaluations and the serving choice back in."""
