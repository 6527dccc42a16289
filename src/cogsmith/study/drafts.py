"""Drafts a task file from a table's columns. The user says what they mean, and in what order."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from cogsmith.datasets import tables
from cogsmith.datasets.formats import (
    ENDINGS,
    Reading,
    Sheet,
    of_preferred_format,
    other_tables_note,
    read_sheets,
)
from cogsmith.datasets.numbers import parse_numbers
from cogsmith.errors import CogsmithError
from cogsmith.study import guesses
from cogsmith.tasks import columns, identity
from cogsmith.tasks.reshaping import lengthen
from cogsmith.tasks.task import built_in_tasks

_FEWEST_WIDE = 3  # numbered columns of a kind
_MANY_SECONDS = 60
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


def draft_from_trials(source: Path, reading: Reading) -> Draft:
    """From one table, or from a folder with one for each participant."""
    paths, remarks = _tables_in(source)
    reading = _with_extra_headers_skipped(paths, reading)
    sheets = _read(paths, reading)
    cells = pd.concat([sheet.cells for sheet in sheets]).fillna("")
    keys: dict[str, Any] = {"description": "What participants were told, saw and did."}
    participant = columns.id_column(
        name for name in cells if not tables.is_empty(cells[name]).all()
    )
    if wide := _wide_patterns(cells, participant):
        keys["wide"] = wide
        cells = pd.concat([lengthen(x.cells, wide, x.name) for x in sheets]).fillna("")
        cells = cells.drop(columns=columns.FILE)
    elif participant and cells[participant].nunique() > len(cells) / 2:  # it numbers the rows
        participant = None
    if participant:
        keys["participant"] = participant
    elif pattern := identity.pattern_for_parts([Path(sheet.name).stem for sheet in sheets]):
        keys["participant"] = {"from_file": pattern}
    cells, filters = guesses.row_filters(cells, participant)
    people = cells[participant] if participant else cells.index.to_frame()["source"]
    if order := guesses.order_column(cells, people):
        keys["order"] = order
    keys |= {**filters, "splits": {"seed": 0}}
    steps = guesses.draft_steps(cells, guesses.step_columns(cells, people, [participant or ""]))
    if not steps:
        raise CogsmithError(
            f"No column of {source} looks like part of a trial. It has "
            f"{tables.listed(map(repr, cells), 30)}. If that is not its header, give the header's "
            "row with --header."
        )
    remarks += dict.fromkeys(note for sheet in sheets for note in sheet.notes)
    if not any("choose" in step for step in steps.values()):
        remarks.append("No column is named like a choice, so the draft has none yet.")
    name = task_name(source.resolve().name.partition(".")[0])
    text = task_text(name, paths, reading, keys, steps)
    for block in columns.named_like(columns.BLOCK_NAMES, cells)[:1]:
        sessions = [
            x
            for x in columns.named_like(columns.SESSION_NAMES, cells)
            if cells[x].groupby(people).nunique().max() > 1
        ]
        text += (
            "# Models never restart unless you say so. If people began afresh in each block,\n"
            "# remove the next #. Leave it if blocks are only breaks, or hidden reversals.\n"
            f"# block: {json.dumps([*sessions, block] if sessions else block)}\n"
        )
    for time in columns.named_like(columns.RESPONSE_TIME_NAMES, cells)[:1]:
        unit = (
            "ms"
            if parse_numbers(cells[time]).replace(math.inf, math.nan).median() > _MANY_SECONDS
            else "s"
        )
        text += (
            "# To model response times too, add to their choice: "
            f"time: {json.dumps(time)}, unit: {unit}\n"
        )
    text += "# A rating or an estimate is a step like {respond: confidence, range: [0, 100]}.\n"
    unused = [c for c in cells if c not in steps and c not in (participant, order)]
    text += f"# Other columns: {json.dumps(unused)}\n"
    return Draft(name, paths, {f"{name}.yaml": text}, remarks=remarks)


def _tables_in(source: Path) -> tuple[list[Path], list[str]]:
    """With remarks on what is left behind."""
    if not source.is_dir():
        return [source], []
    entries = sorted(path for path in source.iterdir() if path.name[0] not in ".~")
    files = [path for path in entries if path.is_file()]
    if not (paths := of_preferred_format(files)):
        raise CogsmithError(f"{source} holds no file that ends in {', '.join(ENDINGS)}.")
    remarks = list(other_tables_note(files, paths))
    if folders := [path.name for path in entries if path.is_dir()]:
        remarks.append(f"Not read, being folders: {tables.listed(folders)}.")
    return paths, remarks


def _read(paths: Sequence[Path], reading: Reading) -> list[Sheet]:
    sheets = [
        x for path in paths for x in read_sheets(path, (), reading, path.name) if len(x.cells)
    ]
    if not sheets:
        raise CogsmithError(f"There are no rows in {tables.listed(paths)}.")
    longest = max(sheets, key=lambda sheet: len(sheet.cells))
    if reading.header is None and _lacks_header(longest.cells):
        raise CogsmithError(
            f"{longest.name} seems to have no header: it begins with "
            f"{tables.listed(longest.cells.columns)}. Name its columns in order, as in --header "
            "choice,reward,rt, or give the header's row, as in --header 4."
        )
    return sheets


def _lacks_header(cells: pd.DataFrame) -> bool:
    """Its names are numbers, or come again in their columns."""
    is_repeat = cells == cells.columns.to_numpy()
    comes_again = is_repeat[~is_repeat.all(axis=1)].any()
    return sum(tables.is_number(name) or comes_again[name] for name in cells) >= cells.shape[1] / 2


def _with_extra_headers_skipped(paths: Sequence[Path], reading: Reading) -> Reading:
    """Under its header, Qualtrics has a row of questions and, as text, one of ids."""
    if reading.header or reading.skip_rows:
        return reading
    first = read_sheets(paths[0], (), reading, paths[0].name)[0].cells
    if not len(first):
        return reading
    top = first.iloc[:2, 0]
    is_extra = top.str.startswith('{"ImportId"') | (top == "Start Date")
    rows = top.index.get_level_values(1)[is_extra].tolist()
    return reading.changed(skip_rows=[*range(2, max(rows) + 1)]) if rows else reading


def _wide_patterns(cells: pd.DataFrame, participant: str | None) -> dict[str, str]:
    """For a table with about one row a person, and columns that differ in a number."""
    if not participant or cells[participant].nunique() <= len(cells) / 2:
        return {}
    numbered = [name for name in cells if re.search(r"\d", name) and not re.search(r"[{}*]", name)]
    counts = Counter(re.sub(r"\d+", "{trial}", name, count=1) for name in numbered)
    patterns = [x for x, n in counts.items() if n == max(counts.values()) >= _FEWEST_WIDE]
    return {x.replace("{trial}", "").strip("_-. ") or "response": x for x in patterns}


def task_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:60] or "task"
    return f"my_{name}" if name in built_in_tasks() else name


def task_text(
    name: str,
    paths: Sequence[Path],
    reading: Reading,
    keys: Mapping[str, Any],
    steps: Mapping[str, Mapping[str, Any]],
) -> str:
    """Values are written as JSON, which is also YAML, so that a header can never become a key."""
    endings = {path.suffix for path in paths}  # .csv and .CSV are two
    pattern = f"*{paths[0].suffix}" if len(endings) == 1 else "*"
    files = paths[0].name if len(paths) == 1 else pattern
    values: dict[str, Any] = {
        "draft": True,
        "format": 1,
        "name": name,
        "data": f"../data/{name}/{files}",
    }
    values |= reading.model_dump(exclude_defaults=True)

    def entry(key: str, value: Any) -> str:
        return f"{key}: {json.dumps(value)}"

    lines = [*(entry(*pair) for pair in {**values, **keys}.items()), "trial:"]
    lines += [
        f"  - {{{', '.join(entry(*pair) for pair in step.items())}}}" for step in steps.values()
    ]
    lines.append("# template: delta_rule   # where a search starts; by default, random guessing")
    return _HEADING + "\n".join(lines) + "\n"
