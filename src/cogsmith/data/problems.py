"""Choice problems, and the tidy table of them that every reader produces: one row a problem."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.errors import CogsmithError

# The paper's three factors do not agree with each other, so each unit keeps its own.
DISCOUNT_FACTORS = {"day": 0.99, "month": 0.98, "year": 0.85}


@dataclass(frozen=True)
class Option:
    outcomes: tuple[float, ...]  # distinct, from the highest down
    probabilities: tuple[float, ...]
    delay: float = 0.0
    ambiguous: bool = False  # the chooser was not told the probabilities


@dataclass(frozen=True)
class Problem:
    a: Option
    b: Option
    unit: str = "day"  # of the delays; a key of DISCOUNT_FACTORS
    correlation: float = 0.0  # between the two options' outcomes
    feedback: bool = False

    @property
    def delayed(self) -> bool:
        return self.a.delay > 0 or self.b.delay > 0


def problems_in(table: pd.DataFrame, reveal_ambiguous: bool = False) -> list[Problem]:
    """The problems of a tidy table. Hidden probabilities become equal ones unless revealed."""
    problems = []
    for row in table.to_dict("records"):
        unit, per_unit = ("day", 7) if row["delay_unit"] == "week" else (row["delay_unit"], 1)
        options = []
        for side in "ab":
            merged: dict[float, float] = {}
            pairs = zip(row[f"{side}_outcomes"], row[f"{side}_probabilities"], strict=True)
            for outcome, probability in sorted(pairs, reverse=True):
                if probability > 0:
                    merged[float(outcome)] = merged.get(outcome, 0.0) + float(probability)
            ambiguous = bool(row[f"{side}_ambiguous"]) and len(merged) > 1
            if ambiguous and not reveal_ambiguous:
                merged = dict.fromkeys(merged, 1 / len(merged))
            delay = per_unit * float(row[f"{side}_delay"])
            options.append(Option(tuple(merged), tuple(merged.values()), delay, ambiguous))
        a, b = options
        problems.append(Problem(a, b, unit, float(row["correlation"]), bool(row["feedback"])))
    return problems


def present_value(option: Option, unit: str) -> float:
    expected = float(np.dot(option.outcomes, option.probabilities))
    return float(DISCOUNT_FACTORS[unit] ** option.delay * expected)


@dataclass(frozen=True)
class Targets:
    rates: NDArray[np.float64]  # the share choosing B
    weights: NDArray[np.float64]  # in proportion to the number of choices behind each rate
    groups: NDArray[np.int64]  # problems of one group are held out together

    def __getitem__(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> "Targets":
        return Targets(self.rates[rows], self.weights[rows], self.groups[rows])


MIN_GROUPS_IN_FOLD = 3  # a correlation over two points is always one


def targets_in(table: pd.DataFrame) -> Targets:
    weights = table["count"].fillna(1).to_numpy(float)
    return Targets(table["rate"].to_numpy(float), weights, pd.factorize(table["group"])[0])


def hold_out(table: pd.DataFrame, share: float, seed: int) -> NDArray[np.bool_]:
    """Marks about this share of the problems, in whole groups."""
    groups = targets_in(table).groups
    n_groups = groups.max() + 1
    n_held = round(share * n_groups)
    if min(n_held, n_groups - n_held) < MIN_GROUPS_IN_FOLD:
        raise CogsmithError(f"{n_groups} problems or groups are too few to hold some out.")
    return np.asarray(np.random.default_rng(seed).permutation(n_groups)[groups] < n_held)


DAYS_IN = {"day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}
_REQUIRED = ["a_outcomes", "a_probabilities", "b_outcomes", "b_probabilities"]
_DEFAULTS: dict[str, Any] = {
    "a_delay": 0.0,
    "b_delay": 0.0,
    "delay_unit": "day",
    "a_ambiguous": False,
    "b_ambiguous": False,
    "correlation": 0.0,
    "feedback": False,
    "rate": np.nan,  # the share choosing B
    "count": np.nan,  # the people behind the rate
    "rate_sd": np.nan,  # between those people, where each chose several times
}


def choice_table(columns: pd.DataFrame) -> pd.DataFrame:
    """Fills in the columns that a source has no use for. By default no problems are grouped."""
    table = columns[_REQUIRED].copy()
    for name, default in _DEFAULTS.items():
        table[name] = columns[name].astype(type(default)) if name in columns else default
    table["group"] = pd.factorize(columns["group"])[0] if "group" in columns else range(len(table))
    return table.reset_index(drop=True)


def pool_delay_choices(
    choices: pd.DataFrame, unit: str, group_by: str | None = None
) -> pd.DataFrame:
    """From one row a choice between two dated amounts. Empty choices are not counted."""
    by_problem = choices.dropna(subset="chose_b").groupby(
        ["a_amount", "a_delay", "b_amount", "b_delay"], as_index=False
    )
    table = by_problem.agg(rate=("chose_b", "mean"), count=("chose_b", "size"))
    for side in "ab":
        table[f"{side}_outcomes"] = [[float(amount)] for amount in table[f"{side}_amount"]]
        table[f"{side}_probabilities"] = [[1.0]] * len(table)
    table["group"] = table[group_by] if group_by else table.index
    return choice_table(table.assign(delay_unit=unit))


def problem_keys(table: pd.DataFrame) -> pd.Series:
    """Equal for problems that offer the same, in whatever order of outcomes or of options."""
    keys = [
        repr(
            (sorted(_offer(row, side) for side in "ab"), row["correlation"] + 0.0, row["feedback"])
        )
        for row in table.to_dict("records")
    ]
    return pd.Series(keys, table.index)


def join_twins(table: pd.DataFrame, ranks: pd.Series) -> pd.DataFrame:
    """Joins the groups that share a problem, and numbers them by their lowest of `ranks`."""
    problems = pd.factorize(problem_keys(table))[0]
    lowest = pd.Series(pd.factorize(ranks, sort=True)[0], table.index)
    while True:
        joined = lowest.groupby(problems).transform("min").groupby(table["group"]).transform("min")
        if joined.equals(lowest):
            return table.assign(group=pd.factorize(lowest, sort=True)[0])
        lowest = joined


def in_group_order(table: pd.DataFrame) -> pd.DataFrame:
    """Splits and folds are drawn over the groups as they come, so a user's order must not show."""
    return table.sort_values("group", kind="stable")


def _offer(row: dict[str, Any], side: str) -> str:
    chances = defaultdict[float, float](float)
    for outcome, chance in zip(row[f"{side}_outcomes"], row[f"{side}_probabilities"], strict=True):
        if chance > 0:
            chances[float(outcome) + 0.0] += chance
    is_hidden = row[f"{side}_ambiguous"] and len(chances) > 1
    shown = [(x, None if is_hidden else round(float(chances[x]), 6)) for x in sorted(chances)]
    return repr((shown, round(row[f"{side}_delay"] * DAYS_IN[row["delay_unit"]], 6)))
