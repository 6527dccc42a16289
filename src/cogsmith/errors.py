"""The exceptions that stand for a mistake the user can put right."""


class CogsmithError(Exception):
    """Shown as one plain message, without a traceback."""


class MissingData(CogsmithError):
    """A data file is not there. In a study's clone, the cause may be that nothing was pulled."""
