"""Empirical Bayes for any likelihood. It runs in the sandbox, so it needs only NumPy and SciPy."""
