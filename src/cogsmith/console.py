"""Progress and warnings, on standard error. Text is never read as markup or terminal codes."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("?", text)


def say(message: str) -> None:
    tqdm.write(printable(message), file=sys.stderr)


def progress(
    description: str, items: Iterable[Any] | None = None, total: float | None = None, **options: Any
) -> "tqdm[Any]":
    # In a log file every refresh is another line, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, printable(description), total, mininterval=interval, maxinterval=60, **options
    )
