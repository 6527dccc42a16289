"""Reads the data as a draft says, and writes in the likelier answer to each doubt that it meets."""

import copy
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cogsmith.console import printable
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.settings import as_list
from cogsmith.tasks.task import task_of
from cogsmith.tasks.task_file import TaskFile

_MOST_DOUBTS = 12

Steps = dict[str, dict[str, Any]]  # by column


def as_comments(doubts: Sequence[str]) -> str:
    """On lines of their own, whatever line ends the data's names hold."""
    lines = [line for x in doubts for line in textwrap.wrap(" ".join(printable(x).split()), 98)]
    return "".join(f"# {line}\n" for line in lines)


def settled(
    paths: Sequence[Path], reading: Mapping[str, Any], keys: Mapping[str, Any], steps: Steps
) -> tuple[dict[str, Any], Steps, list[str]]:
    """The keys and the steps, and each doubt in words. Other faults are left for the user, who has
    yet to settle the steps."""
    keys, steps = dict(keys), copy.deepcopy(steps)
    doubts: list[str] = []
    while len(doubts) < _MOST_DOUBTS:
        try:
            spec = TaskFile.parse({"name": "draft", **reading, **keys, "trial": [*steps.values()]})
            task_of(spec, list(paths), Path(), validates=False)
        except Doubt as doubt:
            if (question := f"Check the draft's answer to this: {doubt}") in doubts:
                break
            doubts.append(question)
            own = [
                x for x in steps.values() if doubt.step in (x.get("choose", ""), x.get("see", ""))
            ]
            (own[0] if own else keys).update(doubt.keys)
            ids = as_list(keys.get("participant", []))
            steps = {column: step for column, step in steps.items() if column not in ids}
        except CogsmithError:
            break
        else:
            break
    return keys, steps, doubts
