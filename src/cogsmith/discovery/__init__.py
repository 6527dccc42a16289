"""GeCCo: the prompt and the search loop."""
