"""The mechanism library, and the models that come with a task."""
