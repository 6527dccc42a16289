"""GeCCo's control experiments, and its tables."""
