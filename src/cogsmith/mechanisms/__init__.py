"""The models that come with a task."""
