"""The stages, their registry and settings, and their record in MLflow."""
