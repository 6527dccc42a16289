"""The model contract, functions in the paper's format, and the sandbox that runs both."""
