"""Every stage, declared once. dvc.yaml, code.yaml and `cogsmith stage` all follow from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cogsmith.study import params as paths
from cogsmith.study.params import OUTPUTS, PAGE, PLACEHOLDERS, REPORT, VALIDATED
from cogsmith.tasks.ledger import SCORINGS_FOLDER, splits_file


@dataclass(frozen=True)
class Stage:
    """In paths and settings, `{name}` stands for the value of one of `each`."""

    function: str  # in this folder; it gets the params, `given`, and the values of `each`
    each: Mapping[str, str] = field(default_factory=dict)  # lists in params.yaml, to run it over
    reads: Sequence[str | Path] = ()
    settings: Sequence[str] = ()  # keys of params.yaml
    writes: Sequence[Path] = ()
    keeps: Sequence[Path] = ()  # outputs that git tracks, and that a rerun adds to
    metrics: Sequence[Path] = ()
    given: Sequence[str] = ()
    package_data: Sequence[str] = ()  # what it reads in the package besides code
    asks_llm: bool = False  # then its folder holds replies, which a rerun must not pay for again
    alias: str | None = None  # its name, if that is not its function's

    @property
    def name(self) -> str:
        return self.alias or self.function.rpartition(".")[2]


_TASK_AND_LLM = {"task": "tasks", "llm": "proposers"}
_DATASET = paths.prepared("{dataset}")
_TASK = [paths.task_record("{task}", "task"), paths.prepared("{task}")]
_WINNER_AND_RIVALS = [
    paths.search_folder("{task}", "{llm}") / "search.json",
    *_TASK,
    paths.task_record("{task}", "rivals"),
]
_PARTICIPANT_TABLES = ["data", "tasks"]  # a covariate is in no prepared table
_ANALYSIS = ["analysis", "recovery", "fitting"]
_CHOSEN_NETWORK = paths.checkpoint_file("${predictor.variant}")
_MANIFEST = "data/sources.csv"
_LIBRARY = "models/library/mechanisms"

_DATA = [
    Stage(
        "data.validate",
        reads=["data"],
        writes=[VALIDATED, *PLACEHOLDERS],
        package_data=[_MANIFEST],
    ),
    Stage(
        "data.prepare",
        each={"dataset": "choice_datasets"},
        reads=[VALIDATED, "data"],
        writes=[_DATASET],
        package_data=[_MANIFEST],
    ),
    Stage(
        "data.prepare_task",
        each={"task": "tasks"},
        reads=[VALIDATED, "data", "tasks"],
        settings=["simulated"],
        writes=[
            paths.prepared("{task}"),
            *(paths.task_record("{task}", x) for x in ("task", "rivals")),
        ],
        keeps=[splits_file("{task}")],
        package_data=[_MANIFEST, "tasks/builtin", _LIBRARY],
    ),
]

_ARITHMETIC = [
    Stage(
        "arithmetic.equations",
        each={"variant": "variants"},
        reads=[VALIDATED],
        settings=["equations"],
        writes=[paths.equations_file("{variant}")],
    ),
    Stage(
        "arithmetic.pretrain",
        each={"variant": "variants"},
        reads=[paths.equations_file("{variant}")],
        settings=["network", "training"],
        writes=[paths.checkpoint_file("{variant}")],
    ),
    Stage(
        "arithmetic.pretrain_again",
        each={"variant": "variants", "seed": "more_seeds"},
        reads=[VALIDATED],
        settings=["equations", "network", "training"],
        writes=[paths.reseeded_file("{variant}", "{seed}")],
    ),
    Stage(
        "arithmetic.probe",
        each={"variant": "variants", "dataset": "choice_datasets"},
        reads=[paths.checkpoint_file("{variant}"), _DATASET, paths.MORE_SEEDS],
        settings=["probe", "folds", "more_seeds"],
        writes=[
            paths.scores_file("{variant}", "{dataset}"),
            paths.best_checkpoint_file("{variant}", "{dataset}"),
        ],
    ),
    Stage(
        "arithmetic.probe",
        alias="probe_untrained",
        given=["untrained"],
        each={"dataset": "choice_datasets"},
        reads=[_DATASET],
        settings=["network", "training.seed", "probe", "folds", "more_seeds"],
        writes=[paths.scores_file("untrained", "{dataset}")],
    ),
    Stage(
        "arithmetic.baselines",
        each={"dataset": "choice_datasets"},
        reads=[_DATASET],
        settings=["baselines", "folds"],
        writes=[paths.scores_file("baselines", "{dataset}")],
    ),
    Stage(
        "arithmetic.llm_rows",
        each={"llm": "llm_rows.llms", "dataset": "llm_rows.datasets"},
        reads=[_DATASET],
        settings=["llms.{llm}", "probe.penalty", "folds"],
        writes=[paths.scores_file("llm-{llm}", "{dataset}")],
    ),
    Stage(
        "arithmetic.inspect",
        each={"variant": "inspection.variants"},
        reads=[paths.checkpoint_file("{variant}")],
        settings=["inspection.equations", "equations"],
        writes=[paths.inspection_file("{variant}")],
    ),
    Stage(
        "arithmetic.inspect_llm",
        each={"llm": "llm_rows.llms"},
        reads=[VALIDATED],
        settings=["llms.{llm}", "llm_rows.equations", "equations"],
        writes=[paths.inspection_file("llm-{llm}")],
    ),
    Stage(
        "arithmetic.related",
        each={"dataset": "predictor.datasets"},
        reads=[OUTPUTS / "prepared", "data"],
        settings=["choice_datasets"],
        writes=[paths.related_file("{dataset}")],
    ),
    Stage(
        "arithmetic.predictor",
        each={"dataset": "predictor.datasets"},
        reads=[_CHOSEN_NETWORK, _DATASET, paths.related_file("{dataset}")],
        settings=["probe", "folds"],
        writes=[paths.predictor_file("{dataset}"), paths.scores_file("predictor", "{dataset}")],
    ),
]

_GECCO = [
    Stage(
        "searches.search",
        each=_TASK_AND_LLM,
        reads=_TASK,
        settings=["search", "fitting", "llms.{llm}"],
        writes=[paths.search_folder("{task}", "{llm}")],
        package_data=[_LIBRARY],
        asks_llm=True,
    ),
    Stage(
        "searches.compare",
        each=_TASK_AND_LLM,
        reads=_WINNER_AND_RIVALS,
        settings=["comparison", "fitting"],
        writes=[paths.verdict_folder("{task}", "{llm}")],
    ),
    Stage(
        "searches.recover",
        each=_TASK_AND_LLM,
        reads=_WINNER_AND_RIVALS,
        settings=["recovery", "fitting"],
        writes=[paths.recovery_file("{task}", "{llm}")],
    ),
    Stage(
        "populations.population",
        each=_TASK_AND_LLM,
        reads=[paths.verdict_folder("{task}", "{llm}"), *_TASK, *_PARTICIPANT_TABLES],
        settings=_ANALYSIS,
        writes=[paths.population_folder("{task}", "{llm}")],
    ),
    Stage(
        "populations.population_checks",
        each=_TASK_AND_LLM,
        reads=[paths.population_folder("{task}", "{llm}"), *_TASK, *_PARTICIPANT_TABLES],
        settings=_ANALYSIS,
        writes=[paths.population_checks_file("{task}", "{llm}")],
    ),
    Stage(
        "rates.reference",
        each={"dataset": "rates.datasets"},
        reads=[_DATASET, _CHOSEN_NETWORK],
        settings=["rates.reference", "probe"],
        writes=[paths.reference_file("{dataset}")],
    ),
    Stage(
        "rates.rate_search",
        each={"dataset": "rates.datasets", "feedback": "rates.feedback", "llm": "proposers"},
        reads=[_DATASET, paths.reference_file("{dataset}"), "tasks"],  # for users' mechanisms
        settings=["search", "fitting", "rates.search", "rates.fitting", "llms.{llm}"],
        writes=[paths.rate_search_folder("{dataset}", "{feedback}", "{llm}")],
        package_data=[_LIBRARY],
        asks_llm=True,
    ),
    Stage(
        "rates.rate_compare",
        each={"dataset": "rates.datasets", "llm": "proposers"},
        reads=[OUTPUTS / "rate_searches", OUTPUTS / "prepared", _CHOSEN_NETWORK],
        settings=["rates.feedback", "rates.transfer", "probe"],
        writes=[paths.rate_verdict_file("{dataset}", "{llm}")],
    ),
]

_CONTROLS = [
    Stage(
        "controls.vary_search",
        each={"task": "controls.tasks", "condition": "controls.conditions", "llm": "controls.llms"},
        reads=_TASK,
        settings=["search", "fitting", "controls.programs", "controls.code_tokens", "llms.{llm}"],
        writes=[paths.control_folder("{task}", "{condition}", "{llm}")],
        asks_llm=True,
    ),
    Stage(
        "controls.generate",
        each={"agent": "controls.agents", "llm": "controls.llms"},
        reads=[VALIDATED],
        settings=["search", "fitting", "controls.agent_search", "llms.{llm}"],
        writes=[paths.control_folder("{agent}", "{llm}")],
        package_data=["papers/gecco/tasks"],
        asks_llm=True,
    ),
    Stage(
        "controls.identify_heuristics",
        each={"llm": "controls.llms"},
        reads=[VALIDATED],
        settings=[
            "search.seed",
            "controls.identification_runs",
            "controls.identification_trials",
            "controls.reasoning_tokens",
            "llms.{llm}",
        ],
        writes=[paths.control_folder("heuristics", "{llm}")],
        package_data=["papers/gecco/tasks"],
        asks_llm=True,
    ),
    Stage(
        "controls.identify_learners",
        each={"llm": "controls.llms"},
        reads=[VALIDATED],
        settings=["fitting", "controls.programs", "controls.code_tokens", "llms.{llm}"],
        writes=[paths.control_folder("learners", "{llm}")],
        package_data=["papers/gecco/tasks"],
        asks_llm=True,
    ),
    Stage(
        "controls.logprober",
        each={"llm": "controls.llms"},
        reads=[OUTPUTS / "tasks"],
        settings=["tasks", "llms.{llm}"],
        writes=[paths.control_folder("logprober", "{llm}")],
    ),
    Stage(
        "controls.explainable_variance",
        each={"task": "tasks", "reader": "controls.readers"},
        reads=[*_TASK, OUTPUTS / "gecco" / "verdicts"],
        settings=["fitting", "controls.llms", "llms.{reader}"],
        writes=[paths.control_folder("variance", "{task}", "{reader}")],
    ),
]

_REPORTS = [
    Stage(
        "choice_report.choice_report",
        reads=[OUTPUTS / "choice"],
        settings=["profile", "choice_datasets", "variants", "inspection", "llm_rows", "predictor"],
        writes=[REPORT / "choice"],
        metrics=[paths.metrics_file("choice")],
    ),
    Stage(
        "gecco_report.gecco_report",
        reads=[OUTPUTS / "gecco"],
        settings=["profile", "tasks", "proposers"],
        writes=[REPORT / "gecco"],
        metrics=[paths.metrics_file("gecco")],
    ),
    Stage(
        "populations.population_report",
        reads=[paths.POPULATIONS, *_PARTICIPANT_TABLES],
        settings=["profile", "tasks", "proposers", *_ANALYSIS],
        writes=[REPORT / "population"],
    ),
    Stage(
        "gecco_report.rates_report",
        reads=[OUTPUTS / "rates"],
        settings=["profile", "rates", "proposers"],
        writes=[REPORT / "rates"],
        metrics=[paths.metrics_file("rates")],
    ),
    Stage(
        "controls_report.controls_report",
        reads=[OUTPUTS / "controls", OUTPUTS / "gecco"],
        settings=["profile", "controls", "tasks", "proposers"],
        writes=[REPORT / "controls"],
    ),
    Stage(
        "page.report",
        reads=[REPORT, "data", SCORINGS_FOLDER],
        settings=["profile"],
        writes=[PAGE],
        package_data=["report/page.html"],
    ),
]

STAGES = {stage.name: stage for stage in [*_DATA, *_ARITHMETIC, *_GECCO, *_CONTROLS, *_REPORTS]}
