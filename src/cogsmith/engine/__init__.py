"""Runs generated code. The process that holds the data reaches it through `sandbox.client`."""
