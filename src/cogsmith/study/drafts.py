"""Drafts a task file from a table's columns. The user says what they mean, and in what order."""

import json
import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.datasets import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks.task import built_in_tasks
from cogsmith.tasks.task_file import RESERVED
from cogsmith.tasks.trial_files import natural_order

_MAX_CODES = 12
_ROLES = {
    "participant": r"(participant|subject|subj|sub|p)?_?(id|nr|number)?",
    "block": r"blocks?(_?(id|nr|number))?",
}
_CHOICE = r"choice|chose|response|keys?$|action|decision"
_CLOCK = r"(^|[_.])(rt|time|started|stopped|date|trials?|thisn|index|unnamed:?)($|[_.])"
_HEADING = """\
# A draft, guessed from the columns. Before you remove `draft: true`:
# 1. Make each choice a `choose`, and move its codes for no response from `options` to `missed`.
# 2. Put the steps in the order in which they happened. A model can read a step once it is past.
# 3. Remove what participants never saw, and leave out practice rows with `keep` or `filled`.
"""


@dataclass(frozen=True)
class Draft:
    name: str
    data: Sequence[Path]  # to copy into the study's data/NAME
    files: Mapping[str, str]  # the text of what goes into the study's tasks/
    params: Mapping[str, Any] = field(default_factory=dict)
    remarks: Sequence[str] = ()


def draft_from_trials(source: Path, encoding: str) -> Draft:
    """From one table, or from a folder with one for each participant."""
    paths = [source]
    if source.is_dir():
        paths = sorted(p for p in source.iterdir() if p.suffix.lower() in tables.ENDINGS)
        if len({path.suffix for path in paths}) != 1:
            raise CogsmithError(
                f"{source} should hold files of one kind: {', '.join(tables.ENDINGS)}."
            )
    cells = pd.concat([tables.read_table(path, (), encoding) for path in paths]).fillna("")
    name = task_name(source.resolve().stem)
    keys: dict[str, Any] = {"description": "What participants were told, saw and did."}
    for role, pattern in _ROLES.items():
        if found := [c for c in cells if re.fullmatch(pattern, tables.column_key(c))]:
            keys[role] = found[0]
    columns = [
        column
        for column in cells
        if column not in keys.values() and not re.search(_CLOCK, tables.column_key(column))
        if tables.labels(cells[column]).nunique() > 1
    ]
    steps = draft_steps(cells, columns)
    unused = [c for c in cells if c not in steps and c not in keys.values()]
    text = task_text(name, paths, encoding, keys, steps)
    return Draft(name, paths, {f"{name}.yaml": f"{text}# Other columns: {json.dumps(unused)}\n"})


def task_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:60] or "task"
    return f"my_{name}" if name in built_in_tasks() else name


def draft_steps(cells: pd.DataFrame, columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By column. One of free text is left out."""
    steps, taken = {}, set(RESERVED)
    for column in columns:
        values = cells[column][~tables.is_empty(cells[column])]
        codes = sorted(set(tables.labels(values)), key=natural_order)
        written = [int(code) if re.fullmatch(r"-?[0-9]+", code) else code for code in codes]
        name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", column.lower())).strip("_") or "x"
        while name in taken or keyword.iskeyword(name):
            name += "_"
        taken.add(name)
        header = {} if name == column else {"column": column}
        if 2 <= len(codes) <= _MAX_CODES and re.search(_CHOICE, tables.column_key(column)):
            steps[column] = {"choose": name, **header, "options": written, "missed": []}
        elif np.isfinite(tables.parse_numbers(values, decimal_comma=True)).all():
            steps[column] = {"see": name, **header}
        elif len(codes) <= _MAX_CODES:
            steps[column] = {"see": name, **header, "levels": written}
    return steps


def task_text(
    name: str,
    paths: Sequence[Path],
    encoding: str,
    keys: Mapping[str, Any],
    steps: Mapping[str, Mapping[str, Any]],
) -> str:
    """Values are written as JSON, which is also YAML, so that a header can never become a key."""
    files = paths[0].name if len(paths) == 1 else f"*{paths[0].suffix}"
    values = {"draft": True, "format": 1, "name": name, "data": f"../data/{name}/{files}"}
    values |= {"encoding": encoding} if encoding != "utf-8-sig" else {}

    def entry(key: str, value: Any) -> str:
        return f"{key}: {json.dumps(value)}"

    lines = [*(entry(*pair) for pair in {**values, **keys}.items()), "trial:"]
    lines += [
        f"  - {{{', '.join(entry(*pair) for pair in step.items())}}}" for step in steps.values()
    ]
    lines.append("# template: delta_rule   # where a search starts; by default, random guessing")
    return _HEADING + "\n".join(lines) + "\n"
