"""Task files, the model contract, the sandbox, fitting, comparison and simulation."""
