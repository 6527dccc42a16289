"""Every old format, and nothing else."""
