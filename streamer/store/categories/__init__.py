"""Products, their word counts, and the classifier's parameters and evaluations."""
