"""Each public dataset: how its files are read, and how they become one tidy table.

Reading and tidying are apart so that the expectation suites see each file as it is on disk.
"""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat

from cogsmith.data.choice_table import choice_table, pool_delay_choices
from cogsmith.data.twins import join_twins

Files = Mapping[str, pd.DataFrame]  # by file name

_CHAMBON_COLUMNS = [
    *("sitting", "condition", "trial", "better_outcome", "worse_outcome"),
    *("chose_better", "free", "choice_time", "confirm_time"),
]
CPC_OUTCOMES = range(1, 11)


def read_file(path: Path) -> pd.DataFrame:
    """A source file as a table, indexed by the row numbers that a person would see in it."""
    if path.suffix == ".mat":
        table = pd.DataFrame(loadmat(path)["M"].astype(float), columns=_CHAMBON_COLUMNS)
        return table.set_axis(table.index + 1)
    if path.suffix == ".json":
        problems = json.loads(path.read_bytes())
        rows = {int(key): _gamble_columns(problem) for key, problem in problems.items()}
        return pd.DataFrame.from_dict(rows, orient="index").sort_index()
    table = pd.read_csv(path)
    return table.set_axis(table.index + 2)


def _gamble_columns(problem: dict[str, list[list[float]]]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for side in "ab":
        pairs = problem[side.upper()]
        columns[f"{side}_probabilities"] = [probability for probability, _ in pairs]
        columns[f"{side}_outcomes"] = [outcome for _, outcome in pairs]
    return columns


def _only(files: Files) -> pd.DataFrame:
    [table] = files.values()
    return table.loc[:, ~table.columns.str.startswith("Unnamed")].reset_index(drop=True)


def _gambles13k(files: Files) -> pd.DataFrame:
    rates = files["c13k_selections.csv"].reset_index(drop=True)
    return choice_table(
        files["c13k_problems.json"].assign(
            group=rates["Problem"],
            b_ambiguous=rates["Amb"],
            correlation=rates["Corr"],
            feedback=rates["Feedback"],
            rate=rates["bRate"],
            count=rates["n"],
            rate_sd=rates["bRate_std"],
        )
    )


def _choices13k_all(files: Files) -> pd.DataFrame:
    table = _gambles13k(files)
    return join_twins(table, table["group"])  # a few problems have two numbers


def _choices13k(files: Files) -> pd.DataFrame:
    table = _gambles13k(files)
    return table[~table["feedback"]].reset_index(drop=True)


def _cpc18(files: Files) -> pd.DataFrame:
    games = pd.concat([t for name, t in files.items() if "fullDist" in name], ignore_index=True)
    columns = {
        f"{side}_{name}": [
            row[~np.isnan(row)].tolist()
            for row in games[[f"{side}{letter}{i}" for i in CPC_OUTCOMES]].to_numpy(float)
        ]
        for side in "ab"
        for name, letter in (("outcomes", "v"), ("probabilities", "p"))
    }
    about = {"b_ambiguous": games["Amb"], "correlation": games["Corr"], "rate": games["B.1"]}
    table = choice_table(pd.DataFrame(columns | about))
    return join_twins(table, table["group"])  # some problems were run twice


def _sooner_later(files: Files) -> pd.DataFrame:
    names = {"X1": "a_amount", "T1": "a_delay", "X2": "b_amount", "T2": "b_delay"}
    return _only(files).rename(columns={**names, "LaterOptionChosen": "chose_b"})


def _gershman20(files: Files) -> pd.DataFrame:
    # The same people answered all six delays of one amount, so random folds would leak.
    return pool_delay_choices(_sooner_later(files), "month", group_by="b_amount")


def _ericson15(files: Files) -> pd.DataFrame:
    return pool_delay_choices(_sooner_later(files), "week")


def _agrawal23(files: Files) -> pd.DataFrame:
    rows = pd.concat(files.values(), ignore_index=True)
    right_is_later = rows["right_time"] >= rows["left_time"]
    choices = {"chose_b": rows["right_picked"].astype(float)}
    choices["chose_b"] = choices["chose_b"].where(right_is_later, 1 - choices["chose_b"])
    for name, source in (("amount", "val"), ("delay", "time")):
        left, right = rows[f"left_{source}"], rows[f"right_{source}"]
        choices[f"a_{name}"] = left.where(right_is_later, right)
        choices[f"b_{name}"] = right.where(right_is_later, left)
    return pool_delay_choices(pd.DataFrame(choices), "day")


def _chambon20(files: Files) -> pd.DataFrame:
    people = {int(re.findall(r"\d+", name)[-1]): table for name, table in files.items()}
    rows = pd.concat(dict(sorted(people.items())), names=["participant", "row"]).reset_index()
    chose_better = rows["chose_better"] == 1
    full = rows["condition"].isin([2, 4])
    return pd.DataFrame(
        {
            "participant": rows["participant"],
            "block": (rows["trial"] == 1).groupby(rows["participant"]).cumsum(),
            "trial": rows["trial"].astype(int),
            "feedback": np.where(full, "full", "partial"),
            "reward_level": np.where(rows["condition"] <= 2, "high", "low"),
            "free": rows["free"].astype(int),
            "choice": chose_better.astype(int),
            "reward": rows["better_outcome"].where(chose_better, rows["worse_outcome"]),
            "forgone": rows["worse_outcome"]
            .where(chose_better, rows["better_outcome"])
            .where(full),
            "outcome_0": rows["worse_outcome"],
            "outcome_1": rows["better_outcome"],
        }
    )


def _rmus23(files: Files) -> pd.DataFrame:
    rows = _only(files).drop(columns="baseline_bic")
    return rows.assign(age_group=np.where(rows["participant"] <= 35, "young", "older"))


TIDIERS: dict[str, Callable[[Files], pd.DataFrame]] = {
    "choices13k": _choices13k,
    "choices13k_all": _choices13k_all,
    "cpc18": _cpc18,
    "gershman20": _gershman20,
    "ericson15": _ericson15,
    "agrawal23": _agrawal23,
    "hilbig14": _only,
    "chambon20": _chambon20,
    "feher20": _only,
    "rmus23": _rmus23,
}
