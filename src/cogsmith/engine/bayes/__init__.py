"""Evidence and posteriors for any likelihood. It runs in the sandbox, on NumPy alone."""
