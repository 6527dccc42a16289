"""The public datasets: where their files come from, and whom to credit."""

import csv
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cogsmith.console import say
from cogsmith.data import readers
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
# Files that have no pinned source, and that users may put beside the pinned ones.
_USER_FILES = {"cpc18": "*fullDist*.csv", "agrawal23": "*_covid_problems.csv"}


@dataclass(frozen=True)
class Source:
    path: str  # below the data folder
    sha256: str
    url: str

    def is_in(self, folder: Path) -> bool:
        return (folder / self.path).is_file() and file_hash(folder / self.path) == self.sha256


def manifest() -> list[Source]:
    with Path(__file__).with_name("sources.csv").open(encoding="utf-8") as file:
        return [Source(row["path"], row["sha256"], row["url"]) for row in csv.DictReader(file)]


def example_sources(name: str) -> list[Source]:
    """The raw files that a task file in examples/ reads."""
    listed = pd.read_csv(Path(__file__).with_name("examples.csv"))
    studies = listed["path"].str.partition("/")[0]
    if name not in set(studies):
        raise CogsmithError(
            f"There is no example {name!r}; there are {', '.join(studies.unique())}."
        )
    return [Source(x.path, x.sha256, x.url) for x in listed[studies == name].itertuples()]


def folder_name(dataset: str) -> str:
    if dataset not in readers.TIDIERS:
        raise CogsmithError(
            f"There is no dataset {dataset!r}; there are {', '.join(readers.TIDIERS)}."
        )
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
            files[path.name] = readers.read_file(path)
        except Exception as error:  # three parsers, each with its own kinds of error
            raise CogsmithError(f"{path} cannot be read: {error!r}") from None
    return files


def load_dataset(dataset: str, data: Path = DATA_FOLDER) -> pd.DataFrame:
    """A public dataset as a tidy table."""
    files = read_files(dataset, data)
    if unpublished := unpublished_files(dataset, data):
        from cogsmith.data.suites import validate_dataset

        say(f"{unpublished[0]} is not a published file as pinned, and is used as it is.")
        validate_dataset(folder_name(dataset), files)
    table = readers.TIDIERS[dataset](files)
    table.attrs["published"] = not unpublished or dataset == "agrawal23"
    return table
