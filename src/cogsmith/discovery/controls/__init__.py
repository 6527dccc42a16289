"""GeCCo's control experiments."""
