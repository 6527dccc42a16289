"""What runs inside the sandbox. Nothing here is imported by the process that holds the data."""
