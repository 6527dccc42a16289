"""The function behind each stage in `registry.py`. A stage imports only its own module."""
