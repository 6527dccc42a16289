"""A study's params.yaml, and where each stage's results go."""

from collections import Counter
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings, read_yaml
from cogsmith.storage import check_format

STUDY_FORMAT = 3
PARAMS = Path("params.yaml")
DATA_POINTER = Path("data.dvc")
OUTPUTS = Path("outputs")
REPORT = OUTPUTS / "report"
PAGE = OUTPUTS / "report.html"
POPULATIONS = OUTPUTS / "populations"
MORE_SEEDS = OUTPUTS / "more_seeds"
VALIDATED = OUTPUTS / "validated.txt"
# Some stages depend on a whole folder, which DVC needs even if nothing was run.
PLACEHOLDERS = [
    OUTPUTS / name / ".keep"
    for name in ("choice", "gecco", "rate_searches", "rates", "controls", POPULATIONS.name)
] + [MORE_SEEDS / ".keep"]
WAITING = "waiting.txt"  # in the work folder: DVC takes a stage that awaits replies for a failure
RESULT = "result.json"  # in a control's folder

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # it becomes part of a path and a command
Variant = Literal["uniform", "uniform_ablated", "ecological", "ecological_ablated"]
Condition = Literal[
    "no_feedback", "no_data", "no_description", "no_template", "aic", "own_template"
]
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


class Rates(Settings):
    """Discovery on choice rates."""

    datasets: list[Name] = []
    feedback: list[Literal["regret", "score"]] = ["regret"]
    reference: Literal["trees", "probe"] = "trees"
    transfer: dict[Name, Name] = {}  # a dataset, and another one to try its winner on
    search: dict[str, Any] = {}  # changes to the study's sections of these names
    fitting: dict[str, Any] = {}


class LLMFeatures(Settings):
    family: str
    billions: PositiveFloat  # of parameters
    reasoning: bool


class Controls(Settings):
    llms: list[Name] = []  # the controls are run with each of these, which must be proposers too
    tasks: list[Name] = []  # on which the search is varied; they must be in `tasks` too
    conditions: list[Condition] = []
    agents: list[Name] = []
    agent_search: dict[str, Any] = {}  # changes to `search`
    identification_runs: int = Field(default=10, ge=2, le=20)
    identification_trials: int = Field(default=40, ge=1, le=40)
    reasoning_tokens: PositiveInt = 400
    programs: PositiveInt = 8
    code_tokens: PositiveInt = 400  # for a reply that is a whole function
    readers: list[Name] = []  # for explainable variance
    features: dict[str, LLMFeatures] = {}  # by an LLM's `model`
    stored: list[str] = []  # more search folders for the regression on LLM features


class Params(Settings):
    """The engines' own sections stay raw until a stage asks, so that it imports only its engine."""

    format: Literal[1, 2, 3] = 1
    profile: Name
    simulated: bool
    code: str | None = None  # version 1's path to the package, if a user's own stage needs it
    mlruns: str
    choice_datasets: list[Name]
    variants: list[Variant]
    more_seeds: list[NonNegativeInt] = []  # each variant is pretrained again with each of these
    baselines: list[
        Literal[
            "expected_value",
            "prospect",
            "cumulative_prospect",
            "hyperbolic",
            "hyperbolic_power",
            "itch",
            "mlp",
            "trees",
        ]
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
    sweep: dict[str, Any] = {}
    tune: dict[str, Any] = {}
    rates: Rates = Rates()
    controls: Controls = Controls()
    recovery: int = Field(default=24, ge=3)  # participants simulated from each model
    analysis: dict[Name, dict[str, Any]] = {}  # for a task: its covariates, sessions and so on

    @model_validator(mode="after")
    def _lists_agree(self) -> Self:
        rates, controls = self.rates, self.controls
        transfers = [rates.transfer[name] for name in rates.datasets if name in rates.transfer]
        datasets = [*self.llm_rows.datasets, *self.predictor.datasets, *rates.datasets, *transfers]
        probed = [self.predictor.variant] * bool(self.predictor.datasets or rates.datasets)
        for key, names in (
            ("choice_datasets", datasets),
            ("variants", [*self.inspection.variants, *probed]),
            ("tasks", [*controls.tasks, *self.analysis]),
            ("proposers", controls.llms),
        ):
            if missing := set(names) - set(getattr(self, key)):
                raise ValueError(f"{min(missing)} is used elsewhere, so list it under `{key}`")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("`more_seeds` must differ from each other and from `training.seed`")
        if both := set(self.tasks) & set(self.choice_datasets):
            raise ValueError(f"{min(both)} names both a task and a choice dataset")
        if controls.llms and (self.search.get("library") or controls.agent_search.get("library")):
            raise ValueError(
                "the controls vary the LLM's own search, so they need `search.library: false`"
            )
        folders = [search_folder(*x) for x in product(self.tasks, self.proposers)]
        folders += [
            rate_search_folder(*x) for x in product(rates.datasets, rates.feedback, self.proposers)
        ]
        # Some file systems do not tell letter case apart.
        [(folder, count)] = Counter(str(x).lower() for x in [Path(), *folders]).most_common(1)
        if count > 1:
            raise ValueError(f"two searches would share {folder}; rename a task or a proposer")
        return self

    @property
    def seeds(self) -> list[int]:
        return [self.training.get("seed", 0), *self.more_seeds]

    def section(self, name: str, kind: type[Section], **changes: Any) -> Section:
        return kind.parse({**getattr(self, name), **changes}, f"`{name}` in {PARAMS}")

    def llm(self, name: str, kind: type[Section]) -> Section:
        if name not in self.llms:
            raise CogsmithError(f"{PARAMS} has no entry {name!r} under `llms`.")
        return kind.parse(self.llms[name], f"`llms.{name}` in {PARAMS}")


def read_params(path: Path = PARAMS) -> Params:
    values = read_yaml(path)
    version = values.get("format") if isinstance(values, dict) else None
    if isinstance(version, int) and version > STUDY_FORMAT:
        check_format(path, version, STUDY_FORMAT)
    return Params.parse(values, path)


def tracked_hash() -> str | None:
    """Of data/, as DVC last saw it."""
    return read_yaml(DATA_POINTER)["outs"][0].get("md5")


def prepared(dataset: str) -> Path:
    return OUTPUTS / "prepared" / f"{dataset}.parquet"


def equations_file(variant: str) -> Path:
    return OUTPUTS / "equations" / f"{variant}.safetensors"


def checkpoint_file(variant: str) -> Path:
    return OUTPUTS / "models" / f"{variant}.safetensors"


def best_checkpoint_file(variant: str, dataset: str) -> Path:
    return OUTPUTS / "best_models" / dataset / f"{variant}.safetensors"


def reseeded_file(variant: str, seed: int | str) -> Path:
    return MORE_SEEDS / f"{variant}-{seed}.safetensors"


def related_file(dataset: str) -> Path:
    return OUTPUTS / "related" / f"{dataset}.parquet"


def scores_file(model: str, dataset: str) -> Path:
    return OUTPUTS / "choice" / "scores" / dataset / f"{model}.json"


def inspection_file(model: str) -> Path:
    return OUTPUTS / "choice" / "inspections" / f"{model}.json"


def predictor_file(dataset: str) -> Path:
    return OUTPUTS / "predictors" / f"{dataset}.safetensors"


def search_folder(task: str, llm: str) -> Path:
    return OUTPUTS / "gecco" / "searches" / f"{task}-{llm}"


def verdict_folder(task: str, llm: str) -> Path:
    return OUTPUTS / "gecco" / "verdicts" / f"{task}-{llm}"


def task_record(task: str, part: str) -> Path:
    return OUTPUTS / "tasks" / f"{task}-{part}.json"


def recovery_file(task: str, llm: str) -> Path:
    return OUTPUTS / "gecco" / "recovery" / f"{task}-{llm}.json"


def population_folder(task: str, llm: str) -> Path:
    return POPULATIONS / f"{task}-{llm}"


def population_checks_file(task: str, llm: str) -> Path:
    return POPULATIONS / f"{task}-{llm}-checks.json"


def reference_file(dataset: str) -> Path:
    return OUTPUTS / "references" / f"{dataset}.json"


def rate_search_folder(dataset: str, feedback: str, llm: str) -> Path:
    return OUTPUTS / "rate_searches" / f"{dataset}-{feedback}-{llm}"


def rate_verdict_file(dataset: str, llm: str) -> Path:
    return OUTPUTS / "rates" / f"{dataset}-{llm}.json"


def control_folder(*names: str) -> Path:
    return OUTPUTS / "controls" / "-".join(names)


def metrics_file(engine: str) -> Path:
    return OUTPUTS / f"{engine}_metrics.json"


def swept(dataset: str) -> Path:
    """The table that a sweep read; it prepares its own."""
    return OUTPUTS / "sweep" / f"{dataset}.parquet"
