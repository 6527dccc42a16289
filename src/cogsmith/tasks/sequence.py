"""Puts each participant's trials in order, and decides where models start afresh.

A break within a block is refused, since people may have begun afresh there or may have gone on.
"""

from collections.abc import Collection

import pandas as pd

from cogsmith.data import tables
from cogsmith.data.numbers import parse_numbers
from cogsmith.errors import Doubt
from cogsmith.tasks import columns
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT, named_like, starts
from cogsmith.tasks.task_file import TaskFile

_IN_BLOCK = [PARTICIPANT, BLOCK]
_BLOCK_TRIALS = 5  # on average; labels that change sooner are interleaved conditions
_WITHIN_REPETITION = r".*thistrialn"  # PsychoPy's, which begins again with each pass of a loop
_OF_PEOPLE = (
    r"(.*_)?(site|lab|centre|center|group|cohort|sample|study|exp(eriment)?|school|country|"
    r"diagnosis|age|sex|gender|batch|platform)(_.*)?"
)
_GO_ON = "`several_runs: continue` if learning goes on"


def arrange(
    spec: TaskFile, rows: pd.DataFrame, notes: list[str], restarts: Collection[str] = ()
) -> pd.DataFrame:
    """The rows by participant and in order, with their blocks numbered. `restarts` are columns at
    whose changes the caller has models restart."""
    _check_ids_are_people(spec, rows)
    if spec.several_runs == "restart" and not _counter_steps(spec, rows) and not spec.order:
        returns = starts(rows, [PARTICIPANT]).groupby(rows[PARTICIPANT]).cumsum()
        rows = rows.assign(**{BLOCK: returns.astype(str) + "/" + rows[BLOCK]})
    cells = _sorted(rows, [_ranks(rows[PARTICIPANT])])
    timeline = _timeline(spec, cells)
    sessions = _session_columns(spec, timeline)
    session = _session_that_reuses_labels(spec, timeline, sessions, notes)
    if session or _restarts_on_return(spec, timeline, notes):
        stretches = starts(timeline, [*_IN_BLOCK, session] if session else _IN_BLOCK).cumsum()
        timeline = timeline.assign(**{BLOCK: stretches})
        cells = _sorted(timeline, [stretches, *_order_keys(spec, timeline)])
    else:
        keys = [_ranks(cells[PARTICIPANT]), _ranks(cells[BLOCK]), *_order_keys(spec, cells)]
        cells = _sorted(cells, keys)
    cells = cells.assign(**{BLOCK: starts(cells, _IN_BLOCK).cumsum()})
    for name in sessions:
        _check_session(spec, cells, name)
    return _with_runs(spec, cells, restarts)


def _ranks(labels: pd.Series) -> pd.Series:
    ordered = sorted(labels.unique(), key=tables.natural_order)
    ranks = {name: rank for rank, name in enumerate(ordered)}
    return tables.each_distinct(labels, ranks.get, int)


def _sorted(cells: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    table = pd.DataFrame({place: key.to_numpy() for place, key in enumerate(keys)})
    return cells.iloc[table.sort_values([*table], kind="stable").index]


def _order_keys(spec: TaskFile, cells: pd.DataFrame) -> list[pd.Series]:
    keys = [parse_numbers(cells[name]) for name in spec.order]
    return [_ranks(cells[FILE]), *keys] if spec.order and spec.several_files else keys


def _comes_back(cells: pd.DataFrame, names: list[str]) -> bool:
    """Whether these columns ever return to values that they had left."""
    return bool(starts(cells, names).sum() > len(cells[names].drop_duplicates()))


def _has_long_stretches(cells: pd.DataFrame, names: list[str]) -> bool:
    return bool(starts(cells, names).sum() <= len(cells) / _BLOCK_TRIALS)


def _timeline(spec: TaskFile, cells: pd.DataFrame) -> pd.DataFrame:
    """The rows as they happened, as far as can be told: by `order` if that counts through all of a
    person's blocks, and otherwise as in the file."""
    keys = [_ranks(cells[PARTICIPANT]), *_order_keys(spec, cells)]
    if not spec.order or pd.concat(keys, axis=1).duplicated().any():
        return cells
    by_order = _sorted(cells, keys)
    n_stretches = starts(by_order, _IN_BLOCK).sum()
    limit = max(starts(cells, _IN_BLOCK).sum(), len(cells) / _BLOCK_TRIALS)
    # Times that begin again with each session are unique too, but they shuffle the sessions.
    keeps_sessions = set(_session_columns(spec, cells)) <= set(_session_columns(spec, by_order))
    return by_order if n_stretches <= limit and keeps_sessions else cells


def _session_columns(spec: TaskFile, timeline: pd.DataFrame) -> list[str]:
    """Those that cut people's trials into long stretches, and that the task file does not use."""
    used = {*spec.block, *spec.order, *spec.trial_columns()}
    names = [x for x in named_like(columns.SESSION_NAMES, timeline) if x not in used]
    if spec.several_files is None:
        names.append(FILE)
    n_people = timeline[PARTICIPANT].nunique()
    return [
        name
        for name in names
        if starts(timeline, [PARTICIPANT, name]).sum() > n_people
        if not _comes_back(timeline, [PARTICIPANT, name])
        if name == FILE or _has_long_stretches(timeline, [PARTICIPANT, name])
    ]


def _session_that_reuses_labels(
    spec: TaskFile, timeline: pd.DataFrame, sessions: list[str], notes: list[str]
) -> str | None:
    """The column within whose values no label comes back, if labels otherwise do."""
    if spec.recurring_blocks or not _comes_back(timeline, _IN_BLOCK):
        return None
    for name in sessions:
        if not _comes_back(timeline, [*_IN_BLOCK, name]):
            notes.append(f"Each {_called(name)} uses the same block labels, for new blocks.")
            return name
    return None


def _restarts_on_return(spec: TaskFile, timeline: pd.DataFrame, notes: list[str]) -> bool:
    """Whether a label that comes back after another is a new block, or the old one going on."""
    keys = [_ranks(timeline[PARTICIPANT]), *_order_keys(spec, timeline)]
    is_sorted = _sorted(timeline, keys).index.equals(timeline.index)
    if not _comes_back(timeline, _IN_BLOCK):
        return is_sorted
    if spec.recurring_blocks:
        return spec.recurring_blocks == "restart"
    comes_back = f"A value of {tables.listed(map(repr, spec.block))} comes back after another"
    is_long = _has_long_stretches(timeline, _IN_BLOCK)
    returns = starts(timeline, _IN_BLOCK) & timeline.duplicated(_IN_BLOCK)
    again = [timeline.duplicated([*_IN_BLOCK, name]) for name in _counter_steps(spec, timeline)]
    is_recounted = any(counted_before[returns].all() for counted_before in again)
    if is_long and is_recounted and not spec.order:
        notes.append(f"{comes_back}, with its trials counted afresh, and is a new block.")
        return True
    if is_sorted and is_long:
        raise Doubt(
            f"{comes_back}. Say `recurring_blocks: restart` if it is a new block each time, or "
            "`recurring_blocks: resume` if learning goes on where it left off.",
            {"recurring_blocks": "restart"},
        )
    if is_sorted:
        notes.append(f"{comes_back}. Each value's trials are one block (see `recurring_blocks`).")
    return False


def _check_session(spec: TaskFile, cells: pd.DataFrame, name: str) -> None:
    """For a session that begins within a block."""
    within = starts(cells, [name]) & ~starts(cells, [BLOCK])
    if not within.any():
        return
    person = cells[PARTICIPANT][within].iloc[0]
    if not spec.order and (counter := _counter_out_of_order(spec, cells, within)):
        raise Doubt(
            f"By {counter!r}, participant {person}'s {_called(name)}s are out of order. Name what "
            f"sorts the trials, as in `order: [{counter}]`.",
            {"order": [counter]},
        )
    if _comes_back(cells, [BLOCK, name]):
        restart, go_on = "`several_files: restart`", "`several_files: continue`"
        if name != FILE:
            restart = f"`block: [{', '.join([name, *spec.block])}]`"
            go_on = f"`order: [{', '.join([name, *spec.order])}]` and `several_runs: continue`"
        raise Doubt(
            f"Participant {person} has one block across several {_called(name)}s, in each of which "
            f"the trials are counted afresh. Say {restart} if models start afresh there, or "
            f"{go_on} if learning goes on.",
            {"several_files": "restart"} if name == FILE else {"block": [name, *spec.block]},
        )


def _counter_out_of_order(spec: TaskFile, cells: pd.DataFrame, within: pd.Series) -> str | None:
    """A count of sessions, or of trials through all of them, that falls where a session begins."""
    counters = [x for x in _counter_steps(spec, cells) if not cells.duplicated([BLOCK, x]).any()]
    for name in [*named_like(columns.SESSION_NAMES, cells), *counters]:
        numbers = parse_numbers(cells[name])
        # Runs that are counted within sessions fall too, but they come round again.
        is_new = ~cells.duplicated([BLOCK, name])
        if (within & is_new & (numbers.diff() < 0)).any():
            return name
    return None


def _called(name: str) -> str:
    return "file" if name == FILE else repr(name)


def _counter_steps(spec: TaskFile, cells: pd.DataFrame) -> dict[str, pd.Series]:
    """For each count of trials, its change since the row before."""
    names = [*named_like(columns.COUNTER_NAMES, cells), *spec.order[1:][-1:]]
    others = [*spec.block, *spec.trial_columns(), *named_like(_WITHIN_REPETITION, names)]
    return {name: parse_numbers(cells[name]).diff() for name in names if name not in others}


def _with_runs(spec: TaskFile, cells: pd.DataFrame, restarts: Collection[str]) -> pd.DataFrame:
    """For rows in order, with their blocks numbered. `restarts` are the columns at whose changes
    models restart anyway."""
    if spec.several_runs == "continue":
        return cells
    within = ~starts(cells, [BLOCK, *(name for name in restarts if name in cells)])
    if spec.several_files == "continue":
        within &= ~starts(cells, [FILE])
    steps = _counter_steps(spec, cells)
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
        parts = [x for x in named_like(columns.PART_NAMES, cells) if x not in spec.trial_columns()]
        for name in parts if spec.wide else [*parts, FILE]:
            changes = within & starts(cells, [name])
            if changes.any() and _has_long_stretches(cells, [PARTICIPANT, name]):
                raise _in_one_block(spec, cells, name, changes)
    return cells


def _refuse_fall(spec: TaskFile, cells: pd.DataFrame, counter: str, falls: pd.Series) -> None:
    person = cells[PARTICIPANT][falls].iloc[0]
    markers = [name for name in _markers(spec, cells, falls) if name != counter]
    if groups := named_like(_OF_PEOPLE, markers):
        raise _two_people(spec, person, groups[0], f"{counter!r} begins again")
    is_unique = not cells.duplicated([BLOCK, counter]).any()
    if spec.order and counter not in spec.order and (is_unique or falls.mean() > 1 / _BLOCK_TRIALS):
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
    usual = named_like(columns.PART_NAMES, found)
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
    is_session = bool(named_like(columns.SESSION_NAMES, [name]))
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


def _check_ids_are_people(spec: TaskFile, rows: pd.DataFrame) -> None:
    """For rows as they are in the files. Sites and groups often number their people alike."""
    if spec.several_runs or not spec.id_columns:
        return
    stretches = starts(rows, [PARTICIPANT])
    sessions = named_like(columns.PART_NAMES, rows)
    counters = [*_counter_steps(spec, rows), *spec.order]
    # With a count that goes on, whoever comes back is the same person.
    labels = list(dict.fromkeys([PARTICIPANT, *spec.block, *sessions, *counters]))
    firsts = rows[stretches]
    is_again = rows.duplicated(labels)[stretches] & firsts.duplicated([PARTICIPANT])
    if not is_again.any() or not _has_long_stretches(rows, [PARTICIPANT]):
        return
    person = firsts[PARTICIPANT][is_again].iloc[0]
    own = stretches.cumsum()
    lasting = [x for x in rows if x[:1] != "(" and rows[x].groupby(own).nunique().max() == 1]
    telling = [x for x in lasting if not firsts.duplicated([PARTICIPANT, x])[is_again].any()]
    if groups := named_like(_OF_PEOPLE, telling):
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
