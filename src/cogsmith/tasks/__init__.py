"""Task files, their data and splits, choice rates as a task, and the built-in tasks."""
