"""Runs generated code. Only `client` is imported by the process that holds the data."""
