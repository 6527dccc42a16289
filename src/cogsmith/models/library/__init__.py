"""Mechanisms, the roles that a task offers them, and their composition into models."""
