"""The public functions. Each parses its arguments and hands over. What is slow to import, such as
torch, DVC and MLflow, loads only in the functions that need it.

The examples run in a folder with `trials.csv` (id, choice, reward), `task.yaml` for those trials,
`likelihood.py` in the paper's format, and `rates.csv` of choice problems.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import pandas as pd

from cogsmith.checks.commands import audit_function, require_sound, simulated_table
from cogsmith.checks.findings import Audit
from cogsmith.checks.recovery import Drawing, Recovery, recover_models
from cogsmith.console import progress
from cogsmith.data.choice_files import read_rates
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits import comparison
from cogsmith.fits.arguments import Asked, prepare
from cogsmith.fits.fit import fit_all
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import AnalysisSettings
from cogsmith.fits.result import Fit, Fits, the_only
from cogsmith.fits.scores import SCORES, checked_metric
from cogsmith.models.catalog import GivenModel, find_models
from cogsmith.models.contract import Model
from cogsmith.models.overview import model_table
from cogsmith.report.notebook import predictions
from cogsmith.report.terminal import conclude
from cogsmith.settings import as_list
from cogsmith.tasks import given
from cogsmith.tasks.given import Data, Validation, ledger_of, open_task, open_trials, outside_test
from cogsmith.tasks.ledger import is_study
from cogsmith.tasks.rates import Rates
from cogsmith.tasks.task import GivenTask

if TYPE_CHECKING:
    from cogsmith.report.study_plan import StudyPlan
    from cogsmith.search.llm_check import LLMCheck
    from cogsmith.search.record import Search
    from cogsmith.study.data_audit import DataAudit
    from cogsmith.study.upgrade import Upgrade

File: TypeAlias = str | Path
Names: TypeAlias = str | Sequence[str]
Section: TypeAlias = Mapping[str, Any] | None  # settings, as in params.yaml
GivenBounds: TypeAlias = Mapping[str, Sequence[float]] | None
AnyTask: TypeAlias = GivenTask | pd.DataFrame  # choice rates too


def fit(
    task: AnyTask,
    *models: GivenModel | Fit,
    data: Data = None,
    split: str | None = None,
    starts: int = 20,
    seed: int = 0,
    workers: int | None = None,
    columns: Mapping[str, str] | None = None,
    bounds: GivenBounds = None,
    population: bool = False,
    covariates: Names = (),
    formulas: Names = (),
    by: Names | None = None,
    mixture: bool = False,
    draws: int | None = None,
    shared: Names = (),
    fixed: Mapping[str, float] | None = None,
    hold_out: str | Sequence[str | int] = (),
    gru: bool = False,
    sensitivity: str | None = None,
    conditions: Names = (),
    report: File | None = None,
    export: File | None = None,
    metric: str | None = None,
) -> Fits:
    """Fits each model to each participant, or to their population. Returns a list of fits.

    Args:
        task: A built-in name, a task file, a mapping with its keys, or a table of choice rates.
        models: Functions, .py files, names that `list_models` gives, or earlier fits.
        data: A DataFrame, file or glob, in place of the task's own trials.
        split: "prompt", "validation" or "test". By default everyone.
        starts, seed, workers: The optimiser's starts for each person, their seed, and cores.
        columns: For a function in the paper's format, the column of each argument.
        bounds, fixed: By name, a parameter's (low, high), or the value at which it is held.
        population: Samples a hierarchical model, as does each argument from here to `report`.
        covariates, formulas: What parameters depend on: "age", or "beta ~ group * age".
        by: Columns of sessions or conditions, each with its own parameters.
        mixture: Each person follows one of the models.
        draws: The least effective sample size. By default 400.
        shared: Parameters with one value for everyone.
        hold_out, gru: "people", "blocks" or blocks' numbers; and a network scored on the same.
        sensitivity: A column whose exclusions are lifted for a second fit, in `.wider`.
        report, conditions: An .html, .docx or .tex file to write, and more columns for its checks.
        export: A folder for tables by person and by trial.
        metric: The score of the report's comparison. Whatever it needs is fitted.

    >>> def learner(task, rate=(0, 1), beta=(0, 10)):
    ...     values = np.zeros(2)
    ...     while task.next_trial():
    ...         choice = task.choose(softmax(beta * values))
    ...         values[choice] += rate * (task.reward - values[choice])
    >>> steps = [{"choose": "choice", "options": [0, 1]}, {"see": "reward"}]
    >>> fits = fit({"participant": "id", "trial": steps}, learner, data="trials.csv")
    >>> list(fits.summary()["parameter"])
    ['rate', 'beta']
    """
    score = SCORES[checked_metric(metric or "bic")]
    analysis = {
        "covariates": covariates,
        "formulas": formulas,
        "by": by,
        "mixture": mixture,
        **({} if draws is None else {"draws": draws}),
        "shared": shared,
        "fixed": fixed or {},
        "hold_out": [*as_list(hold_out), *filter(None, [score.holds_out])],
        "gru": gru,
        "sensitivity": sensitivity,
        "conditions": conditions,
    }
    fitting = FitSettings.parse({"starts": starts, "seed": seed, "workers": workers})
    population = population or draws is not None or score.needs_population
    settings = AnalysisSettings.parse(analysis)
    asked = Asked(task, data, split, fitting, settings, population, columns, bounds, report, export)
    chosen, plan = prepare(asked, _given(models))
    for model in chosen:
        require_sound(model, plan)
    fits = fit_all(chosen, plan)
    conclude(fits, plan, asked, metric or "evidence")
    return fits


def _given(models: Sequence[GivenModel | Fit]) -> list[GivenModel]:
    return [the_only(x).model if isinstance(x, Fit | Fits) else x for x in models]


def compare(fits: Sequence[Fit], metric: str | None = None) -> pd.DataFrame:
    """A row for each model. `t` and the two-sided `p` test it against the first; t > 0 is worse.
    Models that score alike for everyone count as one in the exceedance.

    Args:
        fits: Of the same participants.
        metric: "evidence", "bic", "aic" or "new_person". By default evidence, which plain fits
            are given here; or BIC for choice rates, the paper's format and fewer than four people.

    >>> list(compare(fit("task.yaml", "repeat", "random"), "bic")["parameters"])
    [1, 0]
    """
    return comparison.compare(fits, metric)


def validate(task: GivenTask, *, data: Data = None, docs: File | None = None) -> Validation:
    """Gives a `.summary` of the data, and `.notes` on how it was read. Raises with every problem.

    Args:
        task, data: As for `fit`. The task may also be a public dataset.
        docs: A folder for Data Docs, which are written either way.

    >>> validate("task.yaml").summary
    'bandit: 12 participants; 480 trials kept, 0 missed, 0 rows filtered'
    """
    return given.validate(task, data, Path(docs) if docs else None)


def list_models(task: AnyTask, *names: str, data: Data = None) -> pd.DataFrame:
    """A row for each of the task's own models, classic models and mechanisms, with its code.

    Args:
        task, data: As for `fit`.
        names: Only these. A name may be mechanisms joined by +.

    >>> list_models("task.yaml", "delta_rule+lapse")["parameters"][0]
    'learning_rate, beta, lapse'
    """
    return model_table(open_task(task, data), names)


def simulate(
    task: GivenTask,
    model: GivenModel | Fit,
    *,
    parameters: Mapping[str, Any] | pd.DataFrame | Fit | Fits | None = None,
    data: Data = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulated participants on the task's own trials, with a `true_` column for each parameter.

    Args:
        task, model, data, seed: As for `fit`.
        parameters: A fit; or by name one value, a list with one for each person, or values by id.
            Those not given are drawn uniformly, unless the model is itself a fit.

    >>> simulate("task.yaml", "delta_rule", parameters={"beta": 3})["true_beta"].unique()
    array([3.])
    """
    seed = FitSettings.parse({"seed": seed}).seed
    if parameters is None:
        parameters = model if isinstance(model, Fit | Fits) else {}
    [chosen] = _given([model])
    return simulated_table(open_trials(task, data), chosen, parameters, seed)


def recover(
    task: GivenTask,
    *models: GivenModel | Fit,
    data: Data = None,
    participants: int = 40,
    metric: str = "evidence",
    starts: int = 20,
    seed: int = 0,
    draw: Drawing = "population",
) -> Recovery:
    """Simulates from each model, and fits them all. Gives `.parameters` and `.confusion`.

    Args:
        task, models, data, starts, seed: As for `fit`.
        participants: How many are simulated from each model.
        metric: The score that decides which model fits them best.
        draw: Parameters come from the "population" that fits the data, or are "uniform".

    >>> recover("task.yaml", "repeat", "random", participants=5, metric="bic").confusion.shape
    (2, 2)
    """
    metric, fitting = checked_metric(metric), FitSettings.parse({"starts": starts, "seed": seed})
    loaded = open_trials(task, data)
    people = outside_test(loaded, task, data) if draw == "population" else loaded.participants()
    chosen = find_models(loaded, _given(models), None)
    return recover_models(loaded, chosen, people, participants, metric, fitting, draw)


def plan(
    task: GivenTask,
    *models: GivenModel | Fit,
    people: int | Sequence[int] = (20, 40, 80, 160),
    trials: int | Sequence[int] = (),
    effect: Mapping[str, float] | None = None,
    design: Literal["between", "within", "covariate"] = "between",
    retest: float = 0.5,
    parameters: Mapping[str, float | Sequence[float]] | None = None,
    pilot: Data = None,
    alpha: float = 0.05,
    power: float = 0.8,
    schedules: File | pd.DataFrame | Sequence[File | pd.DataFrame] = (),
    block_length: int | None = None,
    vary: Mapping[str, float | Sequence[float]] | None = None,
    phases: int = 1,
    pin: str | None = None,
    tries: int = 40,
    bounds: GivenBounds = None,
    fixed: Mapping[str, float] | None = None,
    simulations: int = 2048,
    seed: int = 0,
    out: File | None = None,
) -> "StudyPlan":
    """Simulates a study that has not been run. Gives its power and more as a `.table`, the people
    `.needed`, a `.plot()`, a `.sentence` for a preregistration, and any chosen `.trial_list`.

    Args:
        task, models, bounds, fixed, seed: As for `fit`. A population fit brings its own people.
        people, trials: The sizes to try: people in each group, and trials in each condition.
        effect: By parameter, Cohen's d or, for a covariate, a correlation.
        design: The effect is "between" two groups, "within" people, or of a "covariate".
        retest: Within people, the correlation of their true values in the two conditions.
        parameters: By name, a (mean, SD), or one value for everyone.
        pilot: Data to fit the other parameters to. By default the task's own, if it has any.
        alpha, power: The level of the two-sided test, and the power that is wanted.
        schedules: Trial lists with the columns that the task reads. The best of several is chosen.
        block_length: Models restart after so many trials.
        vary, phases: By column, a value or a (low, high) to choose from; and how many times.
        pin: The schedule is chosen to measure this parameter, and not to tell models apart.
        tries: How many schedules are tried within the ranges.
        simulations: People simulated from each model. More make the intervals narrower.
        out: A folder for the tables, the plot and the trial list. A study has one by default.

    >>> reward = {"see": "reward", "simulate": {"given": ["choice"], "probability": [0.3, 0.7]}}
    >>> task = {"trial": [{"choose": "choice", "options": [0, 1]}, reward]}
    >>> found = plan(task, "repeat", people=[20, 200], trials=30, effect={"stickiness": 0.5})
    >>> list(found.table["power"] > 0.8)
    [False, True]
    """
    from cogsmith.planning import arguments
    from cogsmith.planning.forecast import forecast
    from cogsmith.planning.settings import PlanSettings
    from cogsmith.report.study_plan import StudyPlan

    asked: dict[str, Any] = {
        "people": people,
        "trials": trials,
        "effect": effect or {},
        "design": design,
    }
    asked |= {"retest": retest, "parameters": parameters or {}, "alpha": alpha, "power": power}
    asked |= {"block_length": block_length, "vary": vary or {}, "phases": phases, "pin": pin}
    settings = PlanSettings.parse(asked | {"tries": tries, "simulations": simulations}, "The plan")
    chosen = [one for x in models for one in (x.models if isinstance(x, Fits) else [x])]
    given = (FitSettings.parse({"seed": seed}), pilot, as_list(schedules), bounds, fixed or {})
    study = arguments.prepare(arguments.Asked(task, chosen, settings, *given))
    if is_study(Path()):
        from cogsmith.study.plans import logged_plan

        return logged_plan(study, Path(out or Path("outputs", "plans", study.task.name)))
    found = StudyPlan(forecast(study))
    if out:
        found.save(Path(out))
    return found


@overload
def audit(task: GivenTask, function: File | Callable[..., float], **options: Any) -> Audit: ...
@overload
def audit(task: GivenTask, function: list[Any], **options: Any) -> list[Audit]: ...
def audit(  # type: ignore[misc]
    task: GivenTask,
    function: File | Callable[..., float] | list[Any],
    *,
    data: Data = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    bounds: GivenBounds = None,
) -> Audit | list[Audit]:
    """Tests a likelihood function in the paper's format for leaks and other faults.

    Args:
        task, data, columns, seed, bounds: As for `fit`.
        function: A function or its file. A list gives a list of audits, in which one that could
            not be made has an `.error`.

    >>> audit("task.yaml", "likelihood.py").findings
    ()
    """
    seed = FitSettings.parse({"seed": seed}).seed
    loaded = open_trials(task, data)
    is_list = isinstance(function, list | tuple)
    models = find_models(loaded, as_list(function), bounds)

    def audit_one(model: Model) -> Audit:
        try:
            return audit_function(model, loaded, columns, seed)
        except CogsmithError as error:
            if is_list:
                return Audit((), 0, 0, error=str(error))
            name = model.name if callable(function) else function
            raise CogsmithError(f"{name} cannot be audited: {error}") from None

    if not is_list:
        return audit_one(models[0])
    audits = parallel_map(audit_one, models)
    return list(progress("auditing", audits, len(models), unit="function", leave=False))


def discover(
    task: AnyTask,
    out: File,
    *,
    data: Data = None,
    llm: Section | Literal["none"] = None,
    search: Section = None,
    fitting: Section = None,
    checkpoint: File | None = None,
) -> "Search":
    """Searches for a model on the validation split. Gives its `.winner` and `.candidates`.

    Args:
        task, data: As for `fit`.
        out: The folder in which it is saved.
        llm: Settings, as in params.yaml. Any LLM goes on from the library and the grammar.
        search, fitting: Settings too. With `search={"library": False}`, the LLM searches alone.
        checkpoint: For choice rates: its probe is the reference, in place of the trees.

    >>> discover("task.yaml", "found", search={"library_candidates": 5}).label
    'the library and the grammar'
    """
    from cogsmith.search import rates, run
    from cogsmith.search.settings import proposers
    from cogsmith.search.subject import task_subject

    settings, llm_settings = proposers({"backend": "none"} if llm == "none" else llm, search)
    fit_settings = FitSettings.parse(fitting or {}, "fitting")
    if llm_settings.backend == "replay":
        settings = load_search(llm_settings.model).settings
    if not isinstance(loaded := open_task(task, data, shows_splits=True), Rates):
        subject = task_subject(loaded)
    elif llm_settings.backend == "none" or not settings.regret_problems:
        subject = rates.rates_subject(loaded, None, 0)
    else:
        from cogsmith.papers.gecco.rate_verdict import reference_learner

        reference = rates.reference_predictions(loaded.table, *reference_learner(checkpoint))
        subject = rates.rates_subject(loaded, reference, settings.regret_problems)
    return run.search_to_folder(subject, Path(out), settings, llm_settings, fit_settings)


def load_search(folder: File) -> "Search":
    """Opens a finished search.

    Args:
        folder: Where `discover` saved it.

    >>> load_search("found").winner.model.source.startswith("def model(task")
    True
    """
    from cogsmith.search import record

    return record.load_search(folder)


def score_on_test(
    task: AnyTask, search: File, *, data: Data = None, checkpoint: File | None = None
) -> pd.DataFrame:
    """Compares a search's winner with the other models on the test split. Do it once.

    Args:
        task, data, checkpoint: As for `discover`.
        search: The finished search's folder.

    >>> score_on_test("task.yaml", "found")["model"][0]
    'winner'
    """
    from cogsmith.llm.cache import read_settings
    from cogsmith.search.verdict import judge_search

    found = load_search(search)
    if not found.winner:
        raise CogsmithError(f"The search in {search} found no valid model.")
    if isinstance(loaded := open_task(task, data, shows_splits=True), Rates):
        from cogsmith.papers.gecco.rate_verdict import judge_rates

        table, fits = judge_rates(loaded, found, search, checkpoint), [found.winner]
    else:
        fitting = FitSettings.parse(read_settings(Path(search))["fitting"])
        verdict = judge_search(loaded, found, fitting)
        table, fits = verdict.table, list(verdict.fits)
    if ledger := ledger_of(loaded, task, data):
        ledger.record_scoring(f"search in {Path(search).name}", [x.model for x in fits])
    return table


def check_llm(
    task: GivenTask | None = None, *, data: Data = None, llm: Section = None, search: Section = None
) -> "LLMCheck":
    """Makes one small request, which holds no data. Says if it `.works`, and a search's `.cost`.

    Args:
        task, data: What the search is costed on. By default a task of the usual size.
        llm, search: As for `discover`.

    >>> check_llm("task.yaml", llm={"backend": "file"}).works
    True
    """
    from cogsmith.search import llm_check, rates
    from cogsmith.search.settings import proposers
    from cogsmith.search.subject import task_subject

    settings, llm_settings = proposers(llm or {}, search)
    if task is None:
        return llm_check.check(llm_settings, settings, None, "a usual task")
    loaded = open_task(task, data)
    subject = (
        rates.rates_subject(loaded, None, 0) if isinstance(loaded, Rates) else task_subject(loaded)
    )
    name = str(task) if isinstance(task, str | Path) else loaded.name
    return llm_check.check(llm_settings, settings, subject, name)


def pretrain(
    out: File,
    *,
    variant: str = "ecological",
    profile: str = "quick",
    equations: Section = None,
    network: Section = None,
    training: Section = None,
) -> pd.DataFrame:
    """Pretrains Arithmetic-GPT, and returns its learning curve.

    Args:
        out: The .safetensors file to write.
        variant: "ecological" or "uniform", perhaps with "_ablated".
        profile: Whose recipe to start from.
        equations, network, training: Changes to that recipe.

    >>> tiny = {"equations": {"count": 600}, "network": {"hidden": 16}, "training": {"budget": 640}}
    >>> "validation_loss" in pretrain("tiny.safetensors", **tiny)
    True
    """
    from cogsmith.papers.arithmetic_gpt import commands

    changes = {"equations": equations, "network": network, "training": training}
    return commands.pretrain(out, variant, profile, changes)


def probe(
    checkpoint: File,
    dataset: File | pd.DataFrame,
    *,
    layers: Sequence[int] = (),
    penalty: str = "ridge",
    folds: int = 10,
    seed: int = 0,
    encoding: str = "utf-8-sig",
    pairs: bool = False,
    mirrored: bool = False,
) -> pd.DataFrame:
    """Cross-validates a network on choice rates, beside its untrained control and expected value.

    Args:
        checkpoint: What `pretrain` wrote.
        dataset, encoding: A public dataset or a table of choice rates, and its file's encoding.
        layers, pairs: A second probe reads these layers together, and each pair of outcomes.
        mirrored: It reads only what changes when the options are swapped.
        penalty: "ridge" or "lasso".
        folds, seed: Of the cross-validation.

    >>> probe("tiny.safetensors", "rates.csv", folds=3)["model"].iloc[-1]
    'expected value'
    """
    from cogsmith.papers.arithmetic_gpt import commands

    probing = {"layers": layers, "penalty": penalty, "pairs": pairs, "mirrored": mirrored}
    rates = read_rates(dataset, encoding)
    return commands.probe(checkpoint, rates, probing, {"count": folds, "seed": seed})


def predict(
    problems: File | pd.DataFrame,
    predictor: File | Fit | Fits | None = None,
    *,
    people: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """The share who choose B in each problem; or, from a fit to people, each trial's prediction.

    Args:
        problems, encoding: Choice problems, and their file's encoding. With a fit to people: trials
            of the same task, by those people. Each is predicted from the trials before it.
        predictor: A fit, or a predictor's file, which gives intervals. By default the study's.
        people: With a predictor's file: the dataset whose people to predict, or "all".

    >>> gamble = pd.DataFrame([{"a_outcomes": 0, "b_outcomes": "9 -9", "b_probabilities": ".5 .5"}])
    >>> float(predict(gamble, fit("rates.csv", "template"))["rate"][0])
    0.5
    """
    if isinstance(predictor, Fit | Fits):
        if people:
            raise CogsmithError("A fit predicts its own people, so leave out `people`.")
        return predictions(the_only(predictor), problems, encoding)
    from cogsmith.papers.arithmetic_gpt import commands

    return commands.predict(problems, predictor, people, encoding)


def fetch_data(folder: File = "data", example: str | None = None) -> list[Path]:
    """Downloads and verifies the public human data. Returns the files that it added.

    Args:
        folder: Where they go.
        example: Only this study of examples/.

    >>> fetch_data("public")[0].is_file()
    True
    """
    from cogsmith.data import download

    return download.fetch_data(folder, example)


def init_study(
    folder: File,
    profile: str = "quick",
    *,
    simulated: bool = False,
    source: File | None = None,
    encoding: str = "utf-8-sig",
    header: int | Sequence[str] | None = None,
    skip_rows: Sequence[int] = (),
    table: str | None = None,
) -> Path:
    """Makes a study folder, with its pipeline.

    Args:
        folder: A new one.
        profile: "quick", "standard", "controls" or "paper".
        simulated: Fills it with simulated data.
        source: Trials, a folder of them, or the paper's config.yaml, to draft a task file from.
        encoding, header, skip_rows, table: How to read those trials, as in a task file.

    >>> init_study("study", simulated=True).name
    'study'
    """
    from cogsmith.study import init

    reading = {"encoding": encoding, "header": header, "skip_rows": skip_rows, "table": table}
    return init.init_study(Path(folder), profile, simulated, source, reading)


def upgrade(folder: File = ".") -> "Upgrade":
    """Migrates a study from an earlier release. Gives the files `.changed`, and what `.reruns`.

    Args:
        folder: The study.

    >>> upgrade("study").changed
    ()
    """
    from cogsmith.study.upgrade import upgrade

    return upgrade(folder)


def sweep(profile: str | None = None, tune: bool = False) -> str:
    """Runs the grid of the study in the working folder, and returns its tables as text.

    Args:
        profile: By default the study's own.
        tune: Runs its TPE study instead.

    >>> with contextlib.chdir("small study"):
    ...     "cross-validated" in sweep()
    True
    """
    from cogsmith.study import run

    return run.sweep(profile, tune)


def audit_data(revision: str | None = None) -> "DataAudit":
    """For the study in the working folder, the tables `.datasets`, `.files`, `.contents`, `.runs`.

    Args:
        revision: A git revision to compare data/ with.

    >>> with contextlib.chdir("study"):
    ...     len(audit_data().runs)
    0
    """
    from cogsmith.study import data_audit

    return data_audit.audit_data(revision)
