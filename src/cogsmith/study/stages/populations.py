"""The stages that fit a task's models to everyone in the sample, check them, and report."""

import pandas as pd

from cogsmith.checks.analysis import Checks, check
from cogsmith.checks.curves import misfit
from cogsmith.console import say
from cogsmith.fits.comparison import compare
from cogsmith.fits.fit import fit_all
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import AnalysisSettings, Plan, constrained, plan_analysis
from cogsmith.fits.result import PARTS, Fit, Fits, population_rows
from cogsmith.report.exports import export
from cogsmith.report.population_page import population_section, prefixed
from cogsmith.report.population_tables import statements
from cogsmith.report.sections import Item, Section
from cogsmith.search.verdict import WINNER
from cogsmith.storage import from_plain, read_record, to_plain, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import PARAMS, Params
from cogsmith.study.sources import study_task
from cogsmith.study.stages.logs import POPULATIONS, as_inputs, tracker
from cogsmith.study.stages.sections import save_section

_FITS = "fits.json"
_CHOSEN_HERE = (
    "These fits include the validation participants, on whom each winner was chosen, so their "
    "comparisons favour it. The table on the test participants is the fair one."
)


def population(params: Params, task: str, llm: str) -> None:
    """It fits only models that have had their test, so nothing here can inform one."""
    log = tracker(params)
    plan = _plan(params, task)
    verdict = read_record(paths.verdict_folder(task, llm) / "verdict.json")
    wanted = (WINNER, verdict["rival_on_validation"]["name"], "template")
    tested = [Fit.from_json(fit).model for fit in verdict["fits"] if fit["name"] in wanted]
    models = constrained(list({x.name: x for x in tested}.values()), plan)
    found = fit_all(models, plan, goes_on=True)
    for fit in found.models:
        for line in statements(fit) + [fit.refusal or ""] * bool(fit.refusal):
            say(f"{fit.model.name}: {line}.")
    folder = paths.population_folder(task, llm)
    samples = {"fits": found, "wider": found.wider}
    write_record(
        folder / _FITS, {name: [x.to_json() for x in fits] for name, fits in samples.items()}
    )
    export(folder, plan, found)
    logged = {"task": task, "llm": llm, "analysis": plan.settings.model_dump()}
    logged["responses"] = ", ".join(found[0].responses)
    parts = [population_rows(found.models, part) for part in PARTS]
    tables = map(_by_name, [compare(found, "evidence"), *parts])
    log.record(
        POPULATIONS, f"population of {task}, {llm}", logged, as_inputs(task), folder, *tables
    )


def population_checks(params: Params, task: str, llm: str) -> None:
    log = tracker(params)
    plan = _plan(params, task)
    checks = check(plan, _estimates(task, llm).estimated)
    write_record(path := paths.population_checks_file(task, llm), to_plain(checks))
    logged = {"task": task, "llm": llm, "analysis": plan.settings.model_dump()}
    curves = ((checks.curves.points, ["axis"]), (checks.curves.quantiles, ["measure", "axis"]))
    tables = [misfit(points, by) for points, by in curves if len(points)]
    tables += [checks.recovery.agreement()] if checks.recovery else []
    name = f"checks of {task}, {llm}"
    log.record(POPULATIONS, name, logged, as_inputs(task), path, *map(_by_name, tables))


def _by_name(rows: pd.DataFrame) -> pd.DataFrame:
    """Indexed by the cells that name each row."""
    naming = "model parameter level term other across who measure axis".split()
    return rows.set_axis(["/".join(x.dropna()) for _, x in rows.filter(naming).iterrows()])


def population_report(params: Params) -> None:
    items: list[Item] = []
    findings = []
    for task in params.tasks:
        plan = _plan(params, task)
        for llm in params.proposers:
            checks = from_plain(Checks, read_record(paths.population_checks_file(task, llm)))
            section = population_section(plan, _estimates(task, llm), checks, "evidence")
            items += prefixed(section.items, f"{task}-{llm}")
            findings += [f"{task}-{llm}: {line}" for line in (*section.opening, *section.findings)]
    section = Section(
        "Populations", "Everyone in each sample.", [], items, [_CHOSEN_HERE, *findings]
    )
    save_section(params, "population", section)


def _plan(params: Params, name: str) -> Plan:
    task = study_task(params, name)
    values = {"hold_out": ["people"], "recovery": params.recovery, "sample_rivals": False}
    values |= params.analysis.get(name, {})
    settings = AnalysisSettings.parse(values, f"`analysis.{name}` in {PARAMS}")
    lifted = study_task(params, name, lifted=settings.sensitivity) if settings.sensitivity else None
    fitting = params.section("fitting", FitSettings).unhurried()
    return plan_analysis(task, task.participants(), settings, fitting, lifted)


def _estimates(task: str, llm: str) -> Fits:
    record = read_record(paths.population_folder(task, llm) / _FITS)
    return Fits(map(Fit.from_json, record["fits"]), map(Fit.from_json, record["wider"]))
