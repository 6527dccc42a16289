"""The one exception that stands for a mistake the user can put right."""


class CogsmithError(Exception):
    """Shown as one plain message, without a traceback."""
