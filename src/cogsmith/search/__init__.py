"""GeCCo's search, which starts in `run`, and the test of its winner."""
