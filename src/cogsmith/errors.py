"""The exceptions that stand for a mistake the user can put right."""

from pathlib import Path


class CogsmithError(Exception):
    """Shown as one plain message, without a traceback."""


class MissingData(CogsmithError):
    """A data file is not there. In a study's clone, the cause may be that nothing was pulled."""


class AwaitingReplies(CogsmithError):
    """The file back end has written a round's prompts. `files` maps each to its reply's file."""

    def __init__(self, message: str, files: dict[Path, Path] | None = None) -> None:
        super().__init__(message)
        self.files = files or {}
