"""Choice rates as a task: each problem is a block of one trial, and one parameter set fits all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from cogsmith.data.problems import (
    DAYS_IN,
    MIN_GROUPS_IN_FOLD,
    Problem,
    hold_out,
    in_group_order,
    problems_in,
    targets_in,
)
from cogsmith.errors import CogsmithError
from cogsmith.responses.choices import Choice
from cogsmith.storage import fingerprint
from cogsmith.tasks.layout import Field, Floats, Layout, Trials

EVERYONE = "all"  # the id of their one participant
TEST_SHARE = 0.3
_PROMPT_GROUPS = 4


@dataclass(frozen=True)
class ProblemSplits:
    prompt: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame


@dataclass(frozen=True)
class Rates:
    """It stands wherever a `Task` does. Its splits are of problems, and it has one participant."""

    name: str
    table: pd.DataFrame

    @cached_property
    def splits(self) -> ProblemSplits:
        return split_problems(self.table)

    def problems(self, split: str | None = None) -> pd.DataFrame:
        if split is None:
            return self.table
        splits = vars(self.splits)
        if split not in splits:
            raise CogsmithError(f"There is no split {split!r}; there are {', '.join(splits)}.")
        if splits[split].empty:
            raise CogsmithError(f"The {split} split of so few problems is empty.")
        return splits[split]


def split_problems(table: pd.DataFrame) -> ProblemSplits:
    """In whole groups, and always alike, so that no setting can move a problem out of the test."""
    table = in_group_order(table)
    held = hold_out(table, TEST_SHARE, seed=0)
    rest = table[~held]
    groups = np.random.default_rng(0).permutation(rest["group"].unique())
    shown = rest["group"].isin(groups[: min(_PROMPT_GROUPS, len(groups) // 10)])
    return ProblemSplits(rest[shown], rest[~shown], table[held])


def splits_of_search(
    table: pd.DataFrame, seen: Sequence[str], n_choices: int
) -> ProblemSplits | None:
    """The splits of a stored search, which an earlier release may have drawn otherwise. `seen` has
    its prompt's problems and then those of validation, which had `n_choices`."""
    ids = pd.Series(problem_ids(table), table.index)
    if not set(seen) <= set(ids):
        return None
    weights = table["count"].fillna(1).groupby(ids).mean()[list(seen)]
    n_shown = np.abs(weights[::-1].cumsum()[::-1].to_numpy() - n_choices).argmin()
    fitted = ids.isin(seen[n_shown:])
    shown = ids.isin(seen[:n_shown]) & ~fitted
    unseen = ~table["group"].isin(table["group"][fitted | shown])
    if unseen.sum() < MIN_GROUPS_IN_FOLD:
        return None
    return ProblemSplits(table[shown], table[fitted], table[unseen])


def problem_ids(table: pd.DataFrame) -> list[str]:
    return [fingerprint(repr(problem)) for problem in problems_in(table)]


def as_trials(table: pd.DataFrame) -> tuple[Layout, Trials]:
    problems, targets = problems_in(table), targets_in(table)
    width = max(len(option.outcomes) for p in problems for option in (p.a, p.b))
    seen = [_seen(problem, width) for problem in problems]
    fields, offset = [], 0
    for name, values in seen[0].items():
        kind: Literal["category", "number"] = "category" if name == "n_outcomes" else "number"
        lengths = "n_outcomes" if values.ndim == 2 else None
        fields.append(Field(name, offset, 0, kind, values.shape, lengths=lengths))
        offset += values.size
    inputs = [np.concatenate([values.ravel() for values in shown.values()]) for shown in seen]
    rows = np.column_stack([inputs, targets.rates, targets.weights, np.ones((len(seen), 2))])
    layout = Layout(rows.shape[1], tuple(fields), (Choice("choice", offset, 2),), {}, by_rate=True)
    return layout, Trials(EVERYONE, rows, tuple(range(1, len(rows) + 1)))


def _seen(problem: Problem, width: int) -> dict[str, Floats]:
    """A short list of outcomes is filled up with its lowest, at probability zero."""
    options = (problem.a, problem.b)
    room = [(0, width - len(option.outcomes)) for option in options]
    return {
        "outcomes": np.array(
            [np.pad(o.outcomes, n, "edge") for o, n in zip(options, room, strict=True)]
        ),
        "probabilities": np.array(
            [np.pad(o.probabilities, n) for o, n in zip(options, room, strict=True)]
        ),
        "n_outcomes": np.array([len(option.outcomes) for option in options], float),
        "delays": np.array([option.delay * DAYS_IN[problem.unit] for option in options]),
        "ambiguous": np.array([option.ambiguous for option in options], float),
        "correlation": np.array(problem.correlation),
        "feedback": np.array(float(problem.feedback)),
    }
