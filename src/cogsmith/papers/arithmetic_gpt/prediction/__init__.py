"""What `cogsmith predict` runs: its features and theories, its fit, its intervals and its file."""
