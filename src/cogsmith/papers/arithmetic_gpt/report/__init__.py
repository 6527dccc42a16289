"""Arithmetic-GPT's tables and figures."""
