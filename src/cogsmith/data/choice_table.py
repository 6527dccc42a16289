"""The tidy table of choice problems that every reader produces: one row a problem."""

from typing import Any

import numpy as np
import pandas as pd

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
