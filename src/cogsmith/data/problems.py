"""Choice problems, and the tidy table of them that every reader produces: one row a problem."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.errors import CogsmithError

# The paper's three factors do not agree with each other, so each unit keeps its own.
DISCOUNT_FACTORS = {"day": 0.99, "month": 0.98, "year": 0.85}
DAYS_IN = {"day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}
MIN_GROUPS_IN_FOLD = 3  # a correlation over two points is always one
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


@dataclass(frozen=True)
class Option:
    outcomes: tuple[float, ...]  # distinct, from the highest down
    probabilities: tuple[float, ...]
    delay: float = 0.0
    ambiguous: bool = False  # the chooser was not told the probabilities


@dataclass(frozen=True)
class Problem:
    """Stored searches hold a hash of its repr, so its fields and `Option`'s must stay."""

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
        a, b = (_option(row, side, per_unit, reveal_ambiguous) for side in "ab")
        problems.append(Problem(a, b, unit, float(row["correlation"]), bool(row["feedback"])))
    return problems


def _option(row: Mapping[Any, Any], side: str, per_unit: int, reveal_ambiguous: bool) -> Option:
    merged: dict[float, float] = {}
    pairs = zip(row[f"{side}_outcomes"], row[f"{side}_probabilities"], strict=True)
    for outcome, probability in sorted(pairs, reverse=True):
        if probability > 0:
            merged[float(outcome)] = merged.get(outcome, 0.0) + float(probability)
    ambiguous = bool(row[f"{side}_ambiguous"]) and len(merged) > 1
    if ambiguous and not reveal_ambiguous:
        merged = dict.fromkeys(merged, 1 / len(merged))
    delay = per_unit * float(row[f"{side}_delay"])
    return Option(tuple(merged), tuple(merged.values()), delay, ambiguous)


def has_delays(table: pd.DataFrame) -> bool:
    return bool((table[["a_delay", "b_delay"]] > 0).any(axis=None))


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


def choice_table(columns: pd.DataFrame) -> pd.DataFrame:
    """Fills in the columns that a source has no use for. By default no problems are grouped."""
    table = columns[_REQUIRED].copy()
    for name, default in _DEFAULTS.items():
        table[name] = columns[name].astype(type(default)) if name in columns else default
    table["group"] = pd.factorize(columns["group"])[0] if "group" in columns else range(len(table))
    return table.reset_index(drop=True)


def problem_keys(table: pd.DataFrame) -> pd.Series:
    """Equal for problems that offer the same, in whatever order of outcomes or of options."""
    keys = []
    for problem in problems_in(table):
        offers = sorted(_offer(option, problem.unit) for option in (problem.a, problem.b))
        keys.append(repr((offers, problem.correlation + 0.0, problem.feedback)))
    return pd.Series(keys, table.index)


def join_twins(table: pd.DataFrame, by_content: bool = False) -> pd.DataFrame:
    """Joins the groups that share a problem, so that none predicts itself across a split. They are
    numbered in their own order, or by what they hold."""
    keys = problem_keys(table)
    problems = pd.factorize(keys)[0]
    ranks = keys if by_content else table["group"]
    lowest = pd.Series(pd.factorize(ranks, sort=True)[0], table.index)
    while True:
        joined = lowest.groupby(problems).transform("min").groupby(table["group"]).transform("min")
        if joined.equals(lowest):
            return table.assign(group=pd.factorize(lowest, sort=True)[0])
        lowest = joined


def in_group_order(table: pd.DataFrame) -> pd.DataFrame:
    """Splits and folds are drawn over the groups as they come, so a user's order must not show."""
    return table.sort_values("group", kind="stable")


def _offer(option: Option, unit: str) -> str:
    pairs = sorted(zip(option.outcomes, option.probabilities, strict=True))
    shown = [(x + 0.0, None if option.ambiguous else round(chance, 6)) for x, chance in pairs]
    return repr((shown, round(option.delay * DAYS_IN[unit], 6)))
