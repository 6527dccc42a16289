"""What each public dataset's files must satisfy."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.data.expectations import Suite, validate

CPC_OUTCOMES = range(1, 11)
Files = Mapping[str, pd.DataFrame]  # by file name
_BINARY, _SHARE, _ONE, _PAYOFF = (0, 1), (0, 1), (0.99999, 1.00001), (-300, 300)
_TOTALS = {f"sum of {side}'s probabilities": _ONE for side in "AB"}
_GAMBLE = {**dict.fromkeys(("Ha", "La", "Hb", "Lb"), _PAYOFF), "pHa": _SHARE, "pHb": _SHARE}
_UNPAIRED = "outcomes without a probability, or the reverse"
_CPC_CODES = {"Amb": _BINARY, "Corr": (-1, 0, 1)}
_CPC_SLOTS = {
    f"{side}{kind}{i}": limits
    for side in "ab"
    for kind, limits in (("v", _PAYOFF), ("p", _SHARE))
    for i in CPC_OUTCOMES
}
_CPC_DISTRIBUTIONS = Suite(
    ranges={**_CPC_SLOTS, **_TOTALS, "B.1": _SHARE},
    codes={**_CPC_CODES, _UNPAIRED: [0]},
    optional=[name for name in _CPC_SLOTS if name[2:] != "1"],
    unique=["GameID"],
)

# By dataset and file name. The first pattern that matches a file is its suite.
SUITES: dict[str, dict[str, Suite]] = {
    "choices13k": {
        "c13k_selections.csv": Suite(
            ranges={**_GAMBLE, "bRate": _SHARE, "bRate_std": _SHARE, "n": (1, 100)},
            codes={"Feedback": (False, True), "Amb": (False, True), "Corr": (-1, 0, 1)},
            unique=["Problem", "Feedback"],
            n_rows=14_568,
            n_distinct={"Problem": 13_006},
        ),
        "c13k_problems.json": Suite(
            ranges={**_TOTALS, "smallest probability": _SHARE, "largest payoff": _PAYOFF},
            n_rows=14_568,
        ),
    },
    "cpc18": {
        "CPC18_EstSet210.csv": Suite(
            ranges={**_GAMBLE, "B.1": _SHARE}, codes=_CPC_CODES, unique=["GameID"], n_rows=210
        ),
        "CPC18_EstSet_fullDist.csv": replace(_CPC_DISTRIBUTIONS, n_rows=210),
        "*": _CPC_DISTRIBUTIONS,
    },
    "gershman20": {
        "*": Suite(
            ranges={"X1": (1, 1), "X2": (1, 9), "T2": (1, 6)},
            codes={"T1": [0], "LaterOptionChosen": _BINARY},
            unique=["Subject", "X2", "T2"],
            n_rows=53_040,
            n_distinct={"Subject": 221},
        )
    },
    "ericson15": {
        "*": Suite(
            ranges={"X1": (0.01, 101_000), "X2": (0.01, 101_000), "T1": (0, 2), "T2": (1, 5)},
            codes={"Condition": range(1, 6), "LaterOptionChosen": _BINARY},
            optional=["LaterOptionChosen"],
            unique=["Subject", "Question"],
            n_rows=23_500,
            n_distinct={"Subject": 940},
        )
    },
    "agrawal23": {
        "*": Suite(
            ranges=dict.fromkeys(("left_val", "right_val", "left_time", "right_time"), (0, None)),
            codes={"right_picked": (0, 1, False, True)},
            optional=["right_picked"],
        )
    },
    "hilbig14": {
        "*": Suite(
            codes={
                **{f"{side}_feature{i}": _BINARY for side in "AB" for i in range(1, 5)},
                "decisions": _BINARY,
            },
            unique=["participant", "trial"],
            n_rows=79 * 96,
            n_distinct={"participant": 79},
        )
    },
    "chambon20": {
        "*": Suite(
            ranges={"trial": (1, 40)},
            codes={
                **dict.fromkeys(("sitting", "condition"), range(1, 5)),
                **dict.fromkeys(("better_outcome", "worse_outcome"), (-1, 1)),
                **dict.fromkeys(("chose_better", "free"), _BINARY),
            },
            unique=["sitting", "condition", "trial"],
            n_rows=640,
        )
    },
    "feher20": {
        "*": Suite(
            ranges={f"reward_p_s{state}_{genie}": _SHARE for state in (0, 1) for genie in (0, 1)},
            codes={
                **dict.fromkeys(("choice_1", "state", "choice_2"), (-1, 0, 1)),
                "reward": _BINARY,
            },
            unique=["participant", "trial"],
            n_rows=4_934,
            n_distinct={"participant": 24},
        )
    },
    "rmus23": {
        "*": Suite(
            codes={
                "stimulus": range(6),
                "actions": (-2, 0, 1, 2),
                "rewards": (-1, 0, 1),
                "blocks": range(8),
                "set_sizes": (3, 6),
                "correct_answer": range(3),
            },
            present=["baseline_bic"],
            unique=["participant", "blocks", "trial"],
            n_rows=78 * 324,
            n_distinct={"participant": 78},
        )
    },
}


def validate_dataset(folder: str, files: Files, docs: Path | None = None) -> int:
    """Returns how many expectations held. `folder` is the dataset's, below data/."""
    checked = {}
    for name, table in files.items():
        suite = next(suite for pattern, suite in SUITES[folder].items() if fnmatch(name, pattern))
        checked[f"{folder}/{name}"] = (_with_totals(table), suite)
    return validate(checked, docs)


def _with_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Adds columns for the rules that span an option's outcomes."""
    if "a_probabilities" in table:
        totals = [table[f"{side}_probabilities"].map(np.sum) for side in "ab"]
        chances = table["a_probabilities"] + table["b_probabilities"]
        payoffs = table["a_outcomes"] + table["b_outcomes"]
        largest = payoffs.map(lambda x: max(x, key=abs))
        extra = {"smallest probability": chances.map(min), "largest payoff": largest}
    elif set(_CPC_SLOTS) <= set(table):
        slots = table[list(_CPC_SLOTS)].apply(pd.to_numeric, errors="coerce")
        totals = [slots.filter(like=f"{side}p").sum(axis=1) for side in "ab"]
        no_chance, no_outcome = (slots.filter(like=kind).isna().to_numpy() for kind in "pv")
        extra = {_UNPAIRED: (no_chance != no_outcome).sum(axis=1)}
    else:
        return table
    return table.assign(**dict(zip(_TOTALS, totals, strict=True)), **extra)
