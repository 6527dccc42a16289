"""The public datasets: where their files come from, whom to credit, and how each is tidied.

Reading and tidying are apart so that the expectation suites see each file as it is on disk.
"""

import csv
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.console import say
from cogsmith.data.problems import choice_table, join_twins
from cogsmith.data.suites import CPC_OUTCOMES, Files, validate_dataset
from cogsmith.errors import CogsmithError, MissingData
from cogsmith.storage import file_hash

DATA_FOLDER = Path("data")

CREDITS = {
    "choices13k": "Peterson, Bourgin, Agrawal, Reichman & Griffiths 2021",
    "cpc18": "Erev, Ert, Plonsky, Cohen & Cohen 2017; Plonsky, Erev & Ert 2019",
    "gershman20": "Gershman & Bhui 2020",
    "ericson15": "Ericson, White, Laibson & Cohen 2015",
    "agrawal23": "Agrawal, Peterson, Cohen & Griffiths 2023",
    "hilbig14": "Hilbig & Moshagen 2014",
    "chambon20": "Chambon et al. 2020",
    "feher20": "Feher da Silva & Hare 2020",
    "rmus23": "Rmus et al. 2023",
}
CHOICE_RATES = ("choices13k", "choices13k_all", "cpc18", "gershman20", "ericson15", "agrawal23")
# Files that have no pinned source, and that users may put beside the pinned ones.
_USER_FILES = {"cpc18": "*fullDist*.csv", "agrawal23": "*_covid_problems.csv"}
_CHAMBON_COLUMNS = [
    *("sitting", "condition", "trial", "better_outcome", "worse_outcome"),
    *("chose_better", "free", "choice_time", "confirm_time"),
]


@dataclass(frozen=True)
class Source:
    path: str  # below the data folder
    sha256: str
    url: str

    def is_in(self, folder: Path) -> bool:
        return (folder / self.path).is_file() and file_hash(folder / self.path) == self.sha256


def manifest(name: str = "sources.csv") -> list[Source]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return [Source(row["path"], row["sha256"], row["url"]) for row in csv.DictReader(file)]


def example_sources(name: str) -> list[Source]:
    """The raw files that a task file in examples/ reads."""
    studies: dict[str, list[Source]] = {}
    for source in manifest("examples.csv"):
        studies.setdefault(source.path.partition("/")[0], []).append(source)
    if name not in studies:
        raise CogsmithError(f"There is no example {name!r}; there are {', '.join(studies)}.")
    return studies[name]


def folder_name(dataset: str) -> str:
    if dataset not in TIDIERS:
        raise CogsmithError(f"There is no dataset {dataset!r}; there are {', '.join(TIDIERS)}.")
    return dataset.removesuffix("_all")


def pinned_sources(dataset: str) -> list[Source]:
    return [source for source in manifest() if source.path.startswith(f"{folder_name(dataset)}/")]


def dataset_files(dataset: str, data: Path = DATA_FOLDER) -> list[Path]:
    name = folder_name(dataset)
    pinned = [data / source.path for source in pinned_sources(dataset)]
    if missing := [path for path in pinned if not path.is_file()]:
        raise MissingData(f"{missing[0]} is missing. Run `cogsmith data fetch` first.")
    added = sorted((data / name).glob(_USER_FILES[name])) if name in _USER_FILES else []
    if not pinned and not added:
        raise CogsmithError(
            f"{name} has no pinned source. Download its {_USER_FILES[name]} files from "
            f"osf.io/grf9p into {data / name}."
        )
    return list(dict.fromkeys(pinned + added))


def unpublished_files(dataset: str, data: Path = DATA_FOLDER) -> list[Path]:
    """Files that were edited or added: the SHA-256 manifest decides what counts as published."""
    published = {data / source.path for source in pinned_sources(dataset) if source.is_in(data)}
    return [path for path in dataset_files(dataset, data) if path not in published]


def read_files(dataset: str, data: Path = DATA_FOLDER) -> dict[str, pd.DataFrame]:
    files = {}
    for path in dataset_files(dataset, data):
        try:
            files[path.name] = _read_file(path)
        except Exception as error:  # three parsers, each with its own kinds of error
            raise CogsmithError(f"{path} cannot be read: {error!r}") from None
    return files


def load_dataset(dataset: str, data: Path = DATA_FOLDER) -> pd.DataFrame:
    """A public dataset as a tidy table."""
    files = read_files(dataset, data)
    if unpublished := unpublished_files(dataset, data):
        say(f"{unpublished[0]} is not a published file as pinned, and is used as it is.")
        validate_dataset(folder_name(dataset), files)
    table = TIDIERS[dataset](files)
    table.attrs["published"] = not unpublished or dataset == "agrawal23"
    return table


def _read_file(path: Path) -> pd.DataFrame:
    """A source file as a table, indexed by the row numbers that a person would see in it."""
    if path.suffix == ".mat":
        from scipy.io import loadmat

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
    return join_twins(_gambles13k(files))  # a few problems have two numbers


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
    return join_twins(table)  # some problems were run twice


def _pooled(choices: pd.DataFrame, unit: str, group_by: str | None = None) -> pd.DataFrame:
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


def _sooner_later(files: Files) -> pd.DataFrame:
    names = {"X1": "a_amount", "T1": "a_delay", "X2": "b_amount", "T2": "b_delay"}
    return _only(files).rename(columns={**names, "LaterOptionChosen": "chose_b"})


def _gershman20(files: Files) -> pd.DataFrame:
    # The same people answered all six delays of one amount, so random folds would leak.
    return _pooled(_sooner_later(files), "month", group_by="b_amount")


def _ericson15(files: Files) -> pd.DataFrame:
    return _pooled(_sooner_later(files), "week")


def _agrawal23(files: Files) -> pd.DataFrame:
    rows = pd.concat(files.values(), ignore_index=True)
    right_is_later = rows["right_time"] >= rows["left_time"]
    chose_right = rows["right_picked"].astype(float)
    choices = {"chose_b": chose_right.where(right_is_later, 1 - chose_right)}
    for name, source in (("amount", "val"), ("delay", "time")):
        left, right = rows[f"left_{source}"], rows[f"right_{source}"]
        choices[f"a_{name}"] = left.where(right_is_later, right)
        choices[f"b_{name}"] = right.where(right_is_later, left)
    return _pooled(pd.DataFrame(choices), "day")


def _chambon20(files: Files) -> pd.DataFrame:
    people = {int(re.findall(r"\d+", name)[-1]): table for name, table in files.items()}
    rows = pd.concat(dict(sorted(people.items())), names=["participant", "row"]).reset_index()
    chose_better = rows["chose_better"] == 1
    better, worse = rows["better_outcome"], rows["worse_outcome"]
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
            "reward": better.where(chose_better, worse),
            "forgone": worse.where(chose_better, better).where(full),
            "outcome_0": worse,
            "outcome_1": better,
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
