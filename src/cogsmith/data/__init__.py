"""Bytes to tables, the public sources, and expectation suites."""
