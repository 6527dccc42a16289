"""Choice problems: two options, each a gamble, a delayed amount, or both."""

from dataclasses import dataclass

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
