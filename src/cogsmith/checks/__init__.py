"""Simulation, predictive checks, recovery and the audit."""
