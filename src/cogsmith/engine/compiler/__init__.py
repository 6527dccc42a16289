"""From a checked model to machine code."""
