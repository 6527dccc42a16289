"""A whole analysis of some models on a sample: estimates, effects, checks and tables."""
