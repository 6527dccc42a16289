"""Messages, warnings and progress, on standard error. Text is never read as terminal codes.

Messages go through the logger `cogsmith`. Raising its level above INFO hides progress too.
"""

import logging
import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from cogsmith.errors import CogsmithWarning

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _AboveProgress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


_logger = logging.getLogger("cogsmith")
_logger.setLevel(_logger.level or logging.INFO)  # it may have been set before this import
_logger.addHandler(_AboveProgress())
_logger.propagate = False  # or a program that logs to the terminal would show each line twice


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("?", text)


def say(message: str) -> None:
    """What was assumed or done."""
    _logger.info(printable(message))


def warn(message: str) -> None:
    """What should change how a result is read."""
    warnings.warn(printable(message), CogsmithWarning, stacklevel=2)


def progress(
    description: str, items: Iterable[Any] | None = None, total: float | None = None, **options: Any
) -> "tqdm[Any]":
    # In a log file every refresh is another line, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 30
    options["disable"] = options.get("disable") or not _logger.isEnabledFor(logging.INFO)
    return tqdm(
        items, printable(description), total, mininterval=interval, maxinterval=60, **options
    )
