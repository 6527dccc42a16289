"""The exceptions that stand for a mistake the user can put right."""

from pathlib import Path
from typing import Any


class CogsmithError(Exception):
    """Shown as one plain message, without a traceback."""


class CogsmithWarning(UserWarning):
    """The category of cogsmith's warnings."""


class Doubt(CogsmithError):
    """Data with two readings. `keys`, of the task file or of a `step`, choose the likelier."""

    def __init__(
        self, message: str, keys: dict[str, Any] | None = None, step: str | None = None
    ) -> None:
        super().__init__(message)
        self.keys, self.step = keys or {}, step


class MissingData(CogsmithError):
    """A data file is not there. In a study's clone, the cause may be that nothing was pulled."""


class AwaitingReplies(CogsmithError):
    """The file back end has written a round's prompts. `files` maps each to its reply's file."""

    def __init__(self, message: str, files: dict[Path, Path] | None = None) -> None:
        super().__init__(message)
        self.files = files or {}
