"""Likelihood functions as the GeCCo paper writes them, which see all trials at once."""
