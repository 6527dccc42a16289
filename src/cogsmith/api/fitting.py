"""`fit`, as the command and the Python API offer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cogsmith import __version__
from cogsmith.api.models import Data, GivenBounds, ledger_here, open_task, with_bounds
from cogsmith.checks.audit import audit_likelihood
from cogsmith.console import progress, say
from cogsmith.data.choice_files import is_choice_data
from cogsmith.errors import CogsmithError
from cogsmith.fits.analysis import Estimates, Plan, constrained, estimate, plan_analysis
from cogsmith.fits.comparison import responses_in_common
from cogsmith.fits.likelihood import Likelihood, bind
from cogsmith.fits.people import FitSettings, fit_likelihood
from cogsmith.fits.plain_fits import plain_fit
from cogsmith.fits.result import Fit, Metric
from cogsmith.fits.settings import AnalysisSettings
from cogsmith.models import plain_code
from cogsmith.models.catalog import find_model, is_composed
from cogsmith.models.contract import Model, ModelError, bounds_of, failure_of
from cogsmith.report.exports import export as export_to
from cogsmith.report.population_tables import statements
from cogsmith.report.tables import as_csv
from cogsmith.storage import fingerprint
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.ledger import repeated_scorings
from cogsmith.tasks.task import GivenTask, Task, load_task

Names = str | Sequence[str]


@dataclass(frozen=True)
class Asked:
    """The arguments of `fit`, but for the task and the models."""

    fitting: FitSettings
    analysis: AnalysisSettings
    population: bool
    data: Data = None
    split: str | None = None
    columns: Mapping[str, str] | None = None
    bounds: GivenBounds = None
    report: str | Path | None = None
    export: str | Path | None = None
    metric: Metric = "evidence"  # of the report's comparison

    @property
    def needs_population(self) -> bool:
        others = self.analysis.model_dump(exclude={"fixed"}, exclude_defaults=True)
        return bool(self.population or self.report or others)


def fit(
    task: GivenTask,
    *models: str | Path,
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
    report: str | Path | None = None,
    export: str | Path | None = None,
) -> list[Fit]:
    """Fits each model to every participant, or to those of one split.

    A function in the paper's format is audited first. `columns` binds its arguments. `bounds`
    replaces those of the parameters that it names, in every model that has them.

    `population` samples the posterior of a hierarchical model, as does each argument after it but
    `fixed` and `export`. `report` is a page to write, and `export` a folder for tables.
    """
    analysis: dict[str, Any] = {
        "covariates": covariates,
        "formulas": formulas,
        "by": by,
        "mixture": mixture,
        **({} if draws is None else {"draws": draws}),
        "shared": shared,
        "fixed": fixed or {},
        "hold_out": hold_out,
        "gru": gru,
        "sensitivity": sensitivity,
        "conditions": conditions,
    }
    asked = Asked(
        FitSettings.parse({"starts": starts, "seed": seed, "workers": workers}),
        AnalysisSettings.parse(analysis),
        population or draws is not None,
        data,
        split,
        columns,
        bounds,
        report,
        export,
    )
    return fit_as_asked(task, models, asked).fits


def fit_as_asked(task: GivenTask, names: Sequence[str | Path], asked: Asked) -> Estimates:
    _check(asked)
    if is_choice_data(task):
        from cogsmith.api.rate_fitting import fit_rates

        if asked.needs_population or asked.export:
            raise CogsmithError(
                "Choice rates have no participants, so no population and no export."
            )
        given = (asked.data, asked.split, asked.bounds, asked.analysis, asked.fitting)
        return Estimates(fit_rates(task, names, *given), [])
    loaded = open_task(task, asked.data, asked.split is not None, asked.analysis.by)
    models = with_bounds([find_model(loaded, name) for name in names], asked.bounds)
    if asked.needs_population or asked.export or asked.analysis.fixed:
        models = constrained(models, asked.analysis)
    if asked.report:
        responses_in_common(models, loaded.layout)
    plan = _plan(task, loaded, asked) if asked.needs_population else None
    if plan:
        found = estimate(plan, models)
    else:
        found = Estimates(_separately(loaded, names, models, asked), [])
    for one in found.models:
        for line in statements(one):
            say(f"  {one.model.name}: {line}.")
    ledger = loaded.ledger or ledger_here(task, asked.data)
    if ledger and (
        asked.split == "test" or (asked.split is None and "test" in ledger.frozen().values())
    ):
        ledger.record_scoring(
            f"fit to {'the test split' if asked.split else 'everyone'}",
            {x.name: x.source for x in models},
        )
    if asked.export:
        cohort = plan.cohort if plan else cohort_of(loaded, loaded.participants(asked.split))
        files = export_to(Path(asked.export), loaded, cohort, found.fits, as_csv)
        say(f"In {asked.export}: {', '.join(files)}.")
    if plan and asked.report:
        warnings = repeated_scorings(ledger.study) if ledger else []
        _write_report(Path(asked.report), plan, found, asked, warnings)
    return found


def _check(asked: Asked) -> None:
    """Before any work is done."""
    analysis = asked.analysis
    if asked.report and Path(asked.report).suffix.lower() not in (".html", ".htm"):
        raise CogsmithError(f"The report is a page, so its name ends in .html: {asked.report}")
    if asked.export and Path(asked.export).suffix.lower() == ".csv":
        raise CogsmithError(f"The export is a folder of several tables, not {asked.export}.")
    if analysis.conditions and not asked.report:
        raise CogsmithError("Conditions are for the predictive checks, so they need a report.")
    if analysis.sensitivity and not (analysis.covariates or analysis.formulas or analysis.by):
        raise CogsmithError("`sensitivity` repeats the effects, so it needs a covariate or `by`.")
    if analysis.sensitivity and asked.split:
        raise CogsmithError("Those who are excluded have no split, so `sensitivity` takes none.")


def _plan(task: GivenTask, loaded: Task, asked: Asked) -> Plan:
    analysis = asked.analysis
    lifted = None
    if analysis.sensitivity:
        lifted = load_task(task, asked.data, lifted=analysis.sensitivity, by=analysis.by)
    people = loaded.participants(asked.split)
    if asked.report and len(people) > 1:
        analysis = analysis.changed(hold_out=[*analysis.hold_out, "people"])
    plan = plan_analysis(loaded, people, analysis, asked.fitting, lifted)
    for note in plan.cohort.notes:
        say(f"  {note}")
    if plan.blocks:
        say(f"  Held out: block {', '.join(map(str, plan.blocks))}, counting from 1.")
    return plan


def _separately(
    task: Task, names: Sequence[str | Path], models: Sequence[Model], asked: Asked
) -> list[Fit]:
    people = task.participants(asked.split)
    fits = []
    for name, model in zip(
        names, progress("fitting", models, unit="model", leave=False), strict=True
    ):
        try:
            if plain_code.is_plain(model.source):
                fits.append(fit_likelihood(_audited(model, task, asked), people, asked.fitting))
            else:
                defaults = bounds_of(model.source) if is_composed(task, name) else ()
                unstated = set(defaults) - set(asked.bounds or ())
                fits.append(plain_fit(model, task.layout, people, asked.fitting, unstated))
        except ModelError as error:
            raise failure_of(model, error) from None
    return fits


def _audited(model: Model, task: Task, asked: Asked) -> Likelihood:
    likelihood = bind(model, task, asked.columns)
    result = audit_likelihood(likelihood, task.participants(asked.split))
    # An idle parameter only costs the model BIC, and the fit reports it.
    if serious := [str(finding) for finding in result.findings if finding.kind != "no effect"]:
        raise CogsmithError("\n  ".join([f"{model.name} failed its audit:", *serious]))
    if result.error:
        raise CogsmithError(f"{model.name} cannot be fitted: {result.error}")
    say(f"{model.name}: {result.coverage()}")
    return likelihood


def _write_report(
    path: Path, plan: Plan, found: Estimates, asked: Asked, warnings: list[str]
) -> None:
    from cogsmith.checks.analysis import check
    from cogsmith.report.population_page import population_section, write_page

    section = population_section(plan, found, check(plan, found.models), asked.metric)
    provenance = {
        "Software": f"cogsmith {__version__}",
        "Participants": f"the {asked.split} split" if asked.split else "everyone included",
        "Hash of the fitted trials": fingerprint(
            [x.trials.to_json() for x in plan.cohort.sittings]
        ),
    }
    write_page(path, section, plan, provenance, warnings)
    say(f"The report: {path}")
