"""Says in a few lines how a task's data was understood."""

import textwrap

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.sheets import ROW_NAME
from cogsmith.data.tables import in_order
from cogsmith.tasks import columns
from cogsmith.tasks.columns import BLOCK, PARTICIPANT, SIMULATED_FROM
from cogsmith.tasks.outcomes import state_of
from cogsmith.tasks.task import Task
from cogsmith.tasks.task_file import FromFile

_LONG = 400  # characters


def describe_data(task: Task) -> str:
    n_kept = int(task.complete.sum())
    return (
        f"{task.name}: {len(task.participants())} participants; {n_kept:,} trials kept, "
        f"{len(task.cells) - n_kept:,} missed, {task.rows.n_filtered:,} rows filtered"
    )


def account_of(task: Task) -> list[str]:
    """The lines that follow `describe_data`."""
    cautions = [mismatch.message for mismatch in task.mismatches]
    design = [_people(task), _restarts(task), *_learning(task)]
    return [*design, *task.notes, *_unusual(task), *cautions]


def account_text(task: Task) -> str:
    """With long lists of people cut short."""
    more = " ... (`cogsmith validate` lists all)."
    lines = [
        x if len(x) < _LONG else textwrap.shorten(x, _LONG // 2, placeholder=more)
        for x in account_of(task)
    ]
    return "\n  ".join([f"{describe_data(task)}.", *lines])


def _people(task: Task) -> str:
    spec = task.spec
    cells = task.cells
    if isinstance(spec.participant, FromFile):
        source = f"from file names, by {spec.participant.from_file!r}"
    elif spec.participant:
        source = f"in {' and '.join(map(repr, spec.participant))}"
    elif spec.wide and ROW_NAME in cells:
        source = "the rows' names or numbers"
    else:
        source = "the files' names"
    sessions = [
        f"{_span(counts)} values of {name!r} each"
        for name in columns.named_like(columns.SESSION_NAMES, cells)
        if (counts := cells.groupby(PARTICIPANT)[name].nunique()).max() > 1
    ]
    if (counts := cells.groupby(PARTICIPANT)[columns.FILE].nunique()).max() > 1:
        sessions.append(f"{_span(counts)} files each")
    line = f"Ids are {source}. Sessions: {', '.join(sessions) or 'one each'}."
    if people := {trials.person for trials in task.everyone if trials.person}:
        line += f" Each combination is fitted apart; splits and tests are of {len(people)} people."
    elif len(spec.id_columns) > 1:
        line += " Each combination is a person, in splits too."
    return f"The data is simulated. {line}" if SIMULATED_FROM in cells else line


def _restarts(task: Task) -> str:
    names = [repr(name) for name in task.spec.block]
    if task.spec.several_files == "restart":
        names.insert(0, "the file")
    counts = task.cells.groupby(PARTICIPANT)[BLOCK].nunique()
    if names:
        return f"Models restart where {' or '.join(names)} changes: {_span(counts)} blocks each."
    if task.spec.several_runs == "restart":
        return f"Models restart with each run: {_span(counts)} blocks each."
    line = "Models never restart: each person's trials are one sequence"
    for name in columns.named_like(columns.BLOCK_NAMES, task.cells)[:1]:
        line += f", through every {name!r}"
    return f"{line}."


def _learning(task: Task) -> list[str]:
    learning = task.learning
    if not learning.outcome:
        return [learning.question() if learning.rivals else "No outcome is learned from."]
    step = task.spec.step(learning.outcome)
    values = pd.Series(task.coder.seen(step))
    line = f"Generic models learn from {step.source!r} ({values.min():g} to {values.max():g})"
    if learning.rivals:
        line += f", not from {tables.listed(learning.rivals)} (see `role: outcome`)"
    for number in range(len(task.spec.choices)):
        state, candidates = state_of(task.spec, number)
        if state:
            line += f", with values for each {state.name}"
        if others := [other.name for other in candidates if other != state]:
            line += f" and not for each {tables.listed(others)} (see `role: state`)"
    return [f"{line}."]


def _unusual(task: Task) -> list[str]:
    people = task.participants()
    lines = []
    if left_out := set(task.cells[PARTICIPANT]) - {person.id for person in people}:
        lines.append(f"Left out, with no scored choice: participant {in_order(left_out)}.")
    usual = np.median([len(person.rows) for person in people])
    if short := [f"{x.id} ({len(x.rows)})" for x in people if len(x.rows) < usual / 2]:
        lines.append(
            f"Kept, with under half of the usual {usual:g} trials: participant "
            f"{tables.listed(short)}. `exclude` leaves people out."
        )
    return lines


def _span(counts: pd.Series) -> str:
    fewest, most = counts.min(), counts.max()
    return f"{fewest}" if fewest == most else f"{fewest} to {most}"
