"""Choice problems, the probe, baselines and implicit functions."""
