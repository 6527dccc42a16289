"""Keeps identical choice problems in one group, so that none predicts itself across a split."""

from collections import defaultdict
from typing import Any

import pandas as pd

from cogsmith.data.choice_table import DAYS_IN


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
