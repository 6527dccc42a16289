"""Drafts a task file from a table's columns. The user says what they mean, and in what order."""

import json
import math
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from cogsmith.console import printable
from cogsmith.data import tables
from cogsmith.data.formats import (
    ENDINGS,
    of_other_formats,
    of_preferred_format,
    read_sheets,
    sheets_like,
)
from cogsmith.data.nested import MATRIX_COLUMN, MATRIX_ROW
from cogsmith.data.numbers import parse_numbers
from cogsmith.data.sheets import Reading, Request, Sheet
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.settings import as_list
from cogsmith.study.drafts import guesses
from cogsmith.tasks import columns
from cogsmith.tasks.row_shapes import joined_variables, lengthen
from cogsmith.tasks.task import built_in_tasks, task_of
from cogsmith.tasks.task_file import TaskFile

_MANY_SECONDS = 60
_MOST_DOUBTS = 12
_HEADING = """\
# A draft, guessed from the columns. Before you remove `draft: true`:
# 1. Make each choice a `choose`, and move its codes for no response from `options` to `missed`.
# 2. Put the steps in the order in which they happened. A model can read a step once it is past.
# 3. Remove what participants never saw, and leave out practice rows with `keep` or `filled`.
"""

Steps = dict[str, dict[str, Any]]  # by column


@dataclass(frozen=True)
class Draft:
    name: str
    data: Mapping[str, Path]  # to copy into the study's data/NAME, under these names
    files: Mapping[str, str]  # the text of what goes into the study's tasks/
    params: Mapping[str, Any] = field(default_factory=dict)
    remarks: Sequence[str] = ()


def draft_from_trials(source: Path, reading: Reading) -> Draft:
    """From one table, or from a folder with one for each participant or session."""
    files, remarks = _tables_in(source, reading)
    reading = _as_needed(next(iter(files.values())), reading)
    sheets = _read(files, reading)
    cells, people, keys = _arranged(sheets)
    keys = {"description": "What participants were told, saw and did.", **keys}
    used = [keys.get(key) for key in ("participant", "order")]
    taken = [name for name in used if isinstance(name, str)]
    steps = guesses.draft_steps(cells, guesses.step_columns(cells, people, taken))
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
    doubts = settle(files, reading, keys, steps)
    remarks += doubts
    text = task_text(name, list(files), reading, keys, steps, doubts) + _hints(cells, people, keys)
    unused = [column for column in cells if column not in steps and column not in taken]
    text += f"# Other columns: {json.dumps(unused)}\n"
    return Draft(name, files, {f"{name}.yaml": text}, remarks=remarks)


def _arranged(sheets: Sequence[Sheet]) -> tuple[pd.DataFrame, pd.Series, dict[str, Any]]:
    """The rows that look like trials, whose each is, and the keys that say so."""
    cells = pd.concat([sheet.cells for sheet in sheets]).fillna("")
    keys: dict[str, Any] = {}
    participant = columns.id_column(x for x in cells if not tables.is_empty(cells[x]).all())
    if MATRIX_ROW in cells:
        participant = str(cells[[MATRIX_ROW, MATRIX_COLUMN]].nunique().idxmin())
    if wide := guesses.wide_patterns([sheet.cells for sheet in sheets], participant):
        keys["wide"] = wide
        ids = [participant] if participant else []
        whole = joined_variables([x.cells for x in sheets], wide, ids)
        parts = [(x.cells, x.name) for x in sheets] if whole is None else [(whole, sheets[0].name)]
        cells = pd.concat([lengthen(part, wide, name) for part, name in parts]).fillna("")
    elif participant and cells[participant].nunique() > len(cells) / 2:  # it numbers the rows
        participant = None
    if participant:
        keys["participant"] = participant
    elif not wide and (pattern := guesses.pattern_of_ids([sheet.name for sheet in sheets])):
        keys["participant"] = {"from_file": pattern}
    cells, filters = guesses.row_filters(cells, participant)
    sources = cells.get(columns.FILE, cells.index.to_frame()["source"])
    people = cells[participant] if participant else sources
    cells = cells.drop(columns=columns.FILE, errors="ignore")
    if order := guesses.order_column(cells, people):
        keys["order"] = order
    return cells, people, keys | {**filters, "splits": {"seed": 0}}


def _hints(cells: pd.DataFrame, people: pd.Series, keys: Mapping[str, Any]) -> str:
    text = ""
    for block in columns.named_like(columns.BLOCK_NAMES, cells)[:1] if "block" not in keys else ():
        named = columns.named_like(columns.SESSION_NAMES, cells)
        sessions = [x for x in named if cells[x].groupby(people).nunique().max() > 1]
        text += (
            "# Models never restart unless you say so. If people began afresh in each block,\n"
            "# remove the next #. Leave it if blocks are only breaks, or hidden reversals.\n"
            f"# block: {json.dumps([*sessions, block] if sessions else block)}\n"
        )
    for time in columns.named_like(columns.RESPONSE_TIME_NAMES, cells)[:1]:
        median = parse_numbers(cells[time]).replace(math.inf, math.nan).abs().median()
        text += (
            "# To model response times too, add to their choice: "
            f"time: {json.dumps(time)}, unit: {'ms' if median > _MANY_SECONDS else 's'}\n"
        )
    text += "# A rating or an estimate is a step like {respond: confidence, range: [0, 100]}.\n"
    return text


def _tables_in(source: Path, reading: Reading) -> tuple[dict[str, Path], list[str]]:
    """By their names within the source, with remarks on what is left behind."""
    if not source.is_dir():
        return {source.name: source}, []
    found = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    found = [path for path in found if not any(part[0] in ".~" for part in path.parts)]
    found.sort(key=lambda path: tables.natural_order(path.as_posix()))
    if not (chosen := of_preferred_format(found)):
        raise CogsmithError(f"{source} holds no file that ends in {', '.join(ENDINGS)}.")
    # A list of participants may lie above the folders of trials, and old copies beneath them.
    depth = Counter(len(path.parts) for path in chosen).most_common(1)[0][0]
    elsewhere = [path for path in chosen if len(path.parts) != depth]
    chosen = [path for path in chosen if len(path.parts) == depth]
    others = of_other_formats([path for path in found if len(path.parts) == depth], chosen)

    def first_sheet(path: Path) -> list[Sheet]:
        return read_sheets(source / path, Request(path.name, (), reading))[:1]

    if others:
        with suppress(CogsmithError):  # a fault in the first is met again when all are read
            chosen += sheets_like(first_sheet(chosen[0])[0], others, first_sheet, ())
    unread = [path for path in others if path not in chosen]
    left = {"with other columns": unread, "in other folders": elsewhere}
    remarks = [f"Not read, being {why}: {tables.listed(x)}." for why, x in left.items() if x]
    return {path.as_posix(): source / path for path in chosen}, remarks


def _read(files: Mapping[str, Path], reading: Reading) -> list[Sheet]:
    each = [read_sheets(path, Request(name, (), reading)) for name, path in files.items()]
    if not (sheets := [sheet for own in each for sheet in own if len(sheet.cells)]):
        raise CogsmithError(f"There are no rows in {tables.listed(files)}.")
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


def _as_needed(path: Path, reading: Reading) -> Reading:
    """Under its header, Qualtrics has a row of questions and, as text, one of ids."""
    try:
        first = read_sheets(path, Request(path.name, (), reading))[0].cells
    except Doubt as doubt:
        return reading.changed(**doubt.keys)
    if reading.header or reading.skip_rows or not len(first):
        return reading
    top = first.iloc[:2, 0]
    is_extra = top.str.startswith('{"ImportId"') | (top == "Start Date")
    rows = top.index.get_level_values(1)[is_extra].tolist()
    return reading.changed(skip_rows=[*range(2, max(rows) + 1)]) if rows else reading


def task_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:60] or "task"
    return f"my_{name}" if name in built_in_tasks() else name


def settle(
    files: Mapping[str, Path], reading: Reading, keys: dict[str, Any], steps: Steps
) -> list[str]:
    """Reads the data as the draft says, and writes into `keys` and `steps` the likelier answer to
    each doubt that it meets. Returns the doubts in words."""
    doubts: list[str] = []
    while len(doubts) < _MOST_DOUBTS:
        document = {"name": "draft", **reading.model_dump(), **keys, "trial": [*steps.values()]}
        try:
            task_of(TaskFile.parse(document), list(files.values()), Path(), validates=False)
            break
        except Doubt as doubt:
            if (question := f"Check the draft's answer to this: {doubt}") in doubts:
                break
            doubts.append(question)
            own = [x for x in steps.values() if doubt.step == (x.get("choose") or x["see"])]
            (own[0] if own else keys).update(doubt.keys)
            for column in [x for x in steps if x in as_list(keys.get("participant", []))]:
                del steps[column]
        except CogsmithError:  # left for the user, who has yet to settle the steps
            break
    return doubts


def task_text(
    name: str,
    files: Sequence[str],
    reading: Reading,
    keys: Mapping[str, Any],
    steps: Steps,
    doubts: Sequence[str],
) -> str:
    endings = {Path(file).suffix for file in files}  # .csv and .CSV are two
    pattern = "*/" * files[0].count("/") + (f"*{endings.pop()}" if len(endings) == 1 else "*")
    data = f"../data/{name}/{files[0] if len(files) == 1 else pattern}"
    heading = {"draft": True, "format": 1, "name": name, "data": data}
    lines = [*_entries({**heading, **reading.model_dump(exclude_defaults=True), **keys}), "trial:"]
    lines += [f"  - {{{', '.join(_entries(step))}}}" for step in steps.values()]
    lines.append("# template: delta_rule   # where a search starts; by default, random guessing")
    for doubt in doubts:  # in lines of their own, whatever line ends the data's names hold
        lines += [f"# {x}" for x in textwrap.wrap(" ".join(printable(doubt).split()), 98)]
    return _HEADING + "\n".join(lines) + "\n"


def _entries(values: Mapping[str, Any]) -> list[str]:
    """Values are written as JSON, which is also YAML, so that a header can never become a key."""
    return [f"{key}: {json.dumps(value)}" for key, value in values.items()]
