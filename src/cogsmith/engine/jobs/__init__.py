"""What a sandboxed child can do. Each job takes and returns plain data."""
