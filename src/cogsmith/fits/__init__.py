"""Fits to each person and to their population, scores, and comparisons."""
