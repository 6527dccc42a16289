"""The columns that cogsmith adds to a task's rows, and what users' columns are often called."""

import re
from collections.abc import Iterable

import pandas as pd

from cogsmith.data import tables

PARTICIPANT, FILE, BLOCK, ROW = "(participant)", "(file)", "(block)", "(row)"
# In a simulation's output: its mark, and the id and the file where the data has no column for them.
SIMULATED_FROM = "simulated_from"
SIMULATED_ID = "participant"
SIMULATED_FILE = "source_file"

_NUMBER = r"(_?(id|n|nr|no|num|number|index|idx))?"
PERSON_NAMES = rf"participant_private_id|(participant|subject|subj|sub|pp|ppt)({_NUMBER}|[_.]code)"
ID_NAMES = (  # the most telling first
    PERSON_NAMES,
    r"prolific_?p?id|worker_?id|participant_public_id|response_?id|run_id",
    r"(p|s|user|person)?_?id",
)
SESSION_WORDS = "session|sess|ses|run|day|visit|sitting|wave|timepoint"
SESSION_NAMES = rf"({SESSION_WORDS}){_NUMBER}"
WITHIN_NAMES = rf"{SESSION_NAMES}|block|cond(ition)?|drug|treatment|phase|time|instruction"
BLOCK_NAMES = rf"(blocks?|game){_NUMBER}"
PART_NAMES = f"{SESSION_NAMES}|{BLOCK_NAMES}"
COUNTER_NAMES = rf"trials?{_NUMBER}|.*this(trial)?n|subsession\.round_number"
TIME_NAMES = (
    r"(.*[_.])?(rt|(reaction|response)?times?|timestamp|latency|duration|onset(time|delay)?|"
    r"elapsed|started|stopped|date)([_.].*)?"
)
RUNNING_NAMES = r"(.*[_.])?(total|cum\w*|running|sum|avg|average|mean|balance|bank)([_.].*)?"
RESPONSE_TIME_NAMES = rf"(?!{RUNNING_NAMES}$)(.*[_.])?(rt|(reaction|response)_?time|latency)(_m?s)?"
OUTCOME_NAMES = (
    r"(?!.*(total|cum|running|forgone|foregone|unchosen|counterfactual|other|alt|prev|prob))"
    r"(.*[_.])?(reward|rew|outcome|points?|pay(off|out)|feedback|win|won|gain|loss|earning|coin|money)s?"
    r"(_?\d+|[_.].*)?"
)


def named_like(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, tables.column_key(name))]


def id_column(names: Iterable[str]) -> str | None:
    names = list(names)
    return next((found[0] for pattern in ID_NAMES if (found := named_like(pattern, names))), None)


def joined(cells: pd.DataFrame, names: Iterable[str], separator: str) -> pd.Series:
    first, *others = names
    rest = [cells[name] for name in others]
    return cells[first].str.cat(rest, separator) if rest else cells[first]


def starts(cells: pd.DataFrame, names: list[str]) -> pd.Series:
    """The rows in which one of these columns changes."""
    return (cells[names] != cells[names].shift()).any(axis=1)


def pattern_regex(pattern: str) -> re.Pattern[str]:
    """{name} is a group, and * anything but a slash."""
    regex = ""
    seen = set()
    for part in re.split(r"(\{[A-Za-z]\w*\}|\*+)", pattern):
        if re.fullmatch(r"\{[A-Za-z]\w*\}", part):
            regex += f"(?P={part[1:-1]})" if part in seen else f"(?P<{part[1:-1]}>[^/]+?)"
            seen.add(part)
        else:
            regex += "[^/]*" if part.startswith("*") else re.escape(part)
    return re.compile(regex, re.IGNORECASE)
