"""Drafts of task files, from a user's export or the paper's config.yaml."""
