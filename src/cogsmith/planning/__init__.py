"""Power, recovery and design, for a study that has not been run."""
