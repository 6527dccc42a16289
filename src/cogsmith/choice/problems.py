"""Choice problems: two options, each a gamble, a delayed amount, or both."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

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
