"""A study's params.yaml, and where each stage's results go."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings, read_yaml

PARAMS = Path("params.yaml")
OUTPUTS = Path("outputs")

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # it becomes part of a path and a command
Variant = Literal["uniform", "uniform_ablated", "ecological", "ecological_ablated"]
Section = TypeVar("Section", bound=Settings)


class Inspection(Settings):
    variants: list[Variant]
    equations: int = Field(ge=20)


class LLMRows(Settings):
    llms: list[Name]
    datasets: list[Name]
    equations: int = Field(ge=20)


class Predictors(Settings):
    variant: Variant
    datasets: list[Name]


class Params(Settings):
    """The engines' own sections stay raw until a stage asks, so that it imports only its engine."""

    format: Literal[1] = 1
    profile: Name
    simulated: bool
    code: str
    mlruns: str
    choice_datasets: list[Name]
    variants: list[Variant]
    baselines: list[
        Literal["expected_value", "prospect", "cumulative_prospect", "hyperbolic", "mlp", "trees"]
    ]
    inspection: Inspection
    llm_rows: LLMRows
    predictor: Predictors
    tasks: list[Name]
    proposers: list[Name]
    llms: dict[Name, dict[str, Any]]
    equations: dict[str, Any]
    network: dict[str, Any]
    training: dict[str, Any]
    folds: dict[str, Any]
    probe: dict[str, Any]
    search: dict[str, Any]
    fitting: dict[str, Any]
    comparison: dict[str, Any]

    def section(self, name: str, kind: type[Section]) -> Section:
        return kind.parse(getattr(self, name), f"`{name}` in {PARAMS}")

    def llm(self, name: str, kind: type[Section]) -> Section:
        if name not in self.llms:
            raise CogsmithError(f"{PARAMS} has no entry {name!r} under `llms`.")
        return kind.parse(self.llms[name], f"`llms.{name}` in {PARAMS}")


def read_params(path: Path = PARAMS) -> Params:
    return Params.parse(read_yaml(path), path)


def prepared(dataset: str) -> Path:
    return OUTPUTS / "prepared" / f"{dataset}.parquet"


def equations_file(variant: str) -> Path:
    return OUTPUTS / "equations" / f"{variant}.safetensors"


def checkpoint_file(variant: str) -> Path:
    return OUTPUTS / "models" / f"{variant}.safetensors"


def scores_file(model: str, dataset: str) -> Path:
    return OUTPUTS / "choice" / "scores" / dataset / f"{model}.json"


def inspection_file(model: str) -> Path:
    return OUTPUTS / "choice" / "inspections" / f"{model}.json"


def search_folder(task: str, llm: str) -> Path:
    return OUTPUTS / "gecco" / "searches" / f"{task}-{llm}"


def verdict_folder(task: str, llm: str) -> Path:
    return OUTPUTS / "gecco" / "verdicts" / f"{task}-{llm}"
