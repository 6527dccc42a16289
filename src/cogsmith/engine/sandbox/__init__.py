"""Separate, confined processes for generated code."""
