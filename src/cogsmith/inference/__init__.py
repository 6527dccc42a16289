"""Fitting models to people, and comparing the fits."""
