"""Refuses a break within a block, where people may have begun afresh or may have gone on."""

from collections.abc import Collection

import pandas as pd

from cogsmith.data import tables
from cogsmith.data.numbers import parse_numbers
from cogsmith.errors import Doubt
from cogsmith.tasks import columns
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT, starts
from cogsmith.tasks.task_file import TaskFile

BLOCK_TRIALS = 5  # on average; labels that change sooner are interleaved conditions
_WITHIN_REPETITION = r".*thistrialn"  # PsychoPy's, which begins again with each pass of a loop
_OF_PEOPLE = (
    r"(.*_)?(site|lab|centre|center|group|cohort|sample|study|exp(eriment)?|school|country|"
    r"diagnosis|age|sex|gender|batch|platform)(_.*)?"
)
_GO_ON = "`several_runs: continue` if learning goes on"


def counter_steps(spec: TaskFile, cells: pd.DataFrame) -> dict[str, pd.Series]:
    """For each count of trials, its change since the row before."""
    names = [*columns.named_like(columns.COUNTER_NAMES, cells), *spec.order[1:][-1:]]
    others = [*spec.block, *spec.trial_columns(), *columns.named_like(_WITHIN_REPETITION, names)]
    return {name: parse_numbers(cells[name]).diff() for name in names if name not in others}


def with_runs(spec: TaskFile, cells: pd.DataFrame, restarts: Collection[str]) -> pd.DataFrame:
    """For rows in order, with their blocks numbered. `restarts` are the columns at whose changes
    models restart anyway."""
    if spec.several_runs == "continue":
        return cells
    within = ~starts(cells, [BLOCK, *(name for name in restarts if name in cells)])
    if spec.several_files == "continue":
        within &= ~starts(cells, [FILE])
    steps = counter_steps(spec, cells)
    for name, step in steps.items():
        if not (falls := within & (step < 0)).any():
            continue
        if spec.several_runs == "restart":
            cells = cells.assign(**{BLOCK: (starts(cells, [BLOCK]) | falls).cumsum()})
            within &= ~falls
        else:
            _refuse_fall(spec, cells, name, falls)
    counts_on = any((step[within] > 0).any() for step in steps.values()) or bool(spec.order)
    if spec.has_feedback and not counts_on and spec.recurring_blocks != "resume":
        for name in _long_stretches(spec, cells):
            if (changes := within & starts(cells, [name])).any():
                raise _in_one_block(spec, cells, name, changes)
    return cells


def _long_stretches(spec: TaskFile, cells: pd.DataFrame) -> list[str]:
    named = columns.named_like(columns.PART_NAMES, cells)
    names = [x for x in named if x not in spec.trial_columns()] + [FILE] * (not spec.wide)
    return [x for x in names if starts(cells, [PARTICIPANT, x]).sum() <= len(cells) / BLOCK_TRIALS]


def _refuse_fall(spec: TaskFile, cells: pd.DataFrame, counter: str, falls: pd.Series) -> None:
    person = cells[PARTICIPANT][falls].iloc[0]
    markers = [name for name in _markers(spec, cells, falls) if name != counter]
    if groups := columns.named_like(_OF_PEOPLE, markers):
        raise _two_people(spec, person, groups[0], f"{counter!r} begins again")
    is_unique = not cells.duplicated([BLOCK, counter]).any()
    if spec.order and counter not in spec.order and (is_unique or falls.mean() > 1 / BLOCK_TRIALS):
        return  # it names the items, which came in another order
    if is_unique and not spec.order:
        raise Doubt(
            f"By {counter!r}, participant {person}'s rows are out of order. Say `order: "
            f"[{counter}]` to sort them, or `several_runs: continue` if they are as they happened.",
            {"order": [counter]},
        )
    if not spec.has_feedback or (spec.recurring_blocks == "resume" and spec.block):
        return
    if markers:
        raise _in_one_block(spec, cells, markers[0], falls, f", and {counter!r} begins again")
    raise Doubt(
        f"{counter!r} falls within a block, as for participant {person}. Say `several_runs: "
        f"restart` if people began afresh there, or {_GO_ON}. If another person begins there, "
        "name under `participant` a column that tells them apart.",
        {"several_runs": "restart"},
    )


def _markers(spec: TaskFile, cells: pd.DataFrame, breaks: pd.Series) -> list[str]:
    """The columns that change at these breaks, and nowhere else within a block."""
    elsewhere = ~starts(cells, [BLOCK]) & ~breaks
    found = []
    for name in cells:
        if name not in (BLOCK, PARTICIPANT, *spec.trial_columns()):
            changes = starts(cells, [name])
            if changes[breaks].mean() > 0.5 and not changes[elsewhere].any():
                found.append(name)
    usual = columns.named_like(columns.PART_NAMES, found)
    return sorted(found, key=lambda name: (name != FILE, name not in usual))


def _in_one_block(
    spec: TaskFile, cells: pd.DataFrame, name: str, breaks: pd.Series, more: str = ""
) -> Doubt:
    person = cells[PARTICIPANT][breaks].iloc[0]
    if name == FILE:
        files = tables.listed(cells[FILE][cells[PARTICIPANT] == person].unique(), 4)
        return Doubt(
            f"Participant {person} is in {files}{more}. Say `several_files: restart` if people "
            "began afresh in each, or `several_files: continue` if learning goes on.",
            {"several_files": "continue" if "run" in files.lower() else "restart"},
        )
    is_session = bool(columns.named_like(columns.SESSION_NAMES, [name]))
    block = [name, *spec.block] if is_session else [*spec.block, name]
    line = f"block: {name}" if len(block) == 1 else f"block: [{', '.join(block)}]"
    return Doubt(
        f"{name!r} changes within a block of participant {person}{more}. Say `{line}` if people "
        f"began afresh there, or {_GO_ON}.",
        {"block": block},
    )


def _two_people(spec: TaskFile, person: str, column: str, sign: str) -> Doubt:
    ids = [column, *spec.id_columns]
    return Doubt(
        f"Participant {person} has several values of {column!r}, and {sign} where it changes. If "
        f"those are different people, say `participant: [{', '.join(ids)}]`. If it is one person, "
        f"say `block: {column}` if they began afresh there, or {_GO_ON}.",
        {"participant": ids},
    )


def check_ids_are_people(spec: TaskFile, rows: pd.DataFrame) -> None:
    """For rows as they are in the files. Sites and groups often number their people alike."""
    if spec.several_runs or not spec.id_columns:
        return
    stretches = starts(rows, [PARTICIPANT])
    sessions = columns.named_like(columns.PART_NAMES, rows)
    counters = [*counter_steps(spec, rows), *spec.order]
    # With a count that goes on, whoever comes back is the same person.
    labels = list(dict.fromkeys([PARTICIPANT, *spec.block, *sessions, *counters]))
    firsts = rows[stretches]
    is_again = rows.duplicated(labels)[stretches] & firsts.duplicated([PARTICIPANT])
    if not is_again.any() or len(firsts) > len(rows) / BLOCK_TRIALS:
        return
    person = firsts[PARTICIPANT][is_again].iloc[0]
    own = stretches.cumsum()
    lasting = [x for x in rows if x[:1] != "(" and rows[x].groupby(own).nunique().max() == 1]
    telling = [x for x in lasting if not firsts.duplicated([PARTICIPANT, x])[is_again].any()]
    if groups := columns.named_like(_OF_PEOPLE, telling):
        raise _two_people(spec, person, groups[0], "they come back after others")
    is_one_file = firsts.duplicated([PARTICIPANT, FILE])[is_again].any()
    if is_one_file and not counters:
        ids = ", ".join([min(telling, default="COLUMN"), *spec.id_columns])
        raise Doubt(
            f"Participant {person} comes back after others. If those are different people, name "
            f"what tells them apart, as in `participant: [{ids}]`. If it is one person, say "
            f"`several_runs: restart` if they began afresh, or {_GO_ON}.",
            {"several_runs": "continue"},
        )
