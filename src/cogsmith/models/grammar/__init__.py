"""The grammar: it builds terms of a model from a task's own columns."""
