"""The stages that fit a task's models to everyone in the sample, check them, and report."""

from cogsmith.checks.analysis import Checks, check
from cogsmith.checks.curves import misfit
from cogsmith.console import say
from cogsmith.fits.analysis import Estimates, Plan, constrained, estimate, plan_analysis
from cogsmith.fits.comparison import compare
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.fits.settings import AnalysisSettings
from cogsmith.report.exports import PARTS, export, population_rows
from cogsmith.report.population_page import population_section, prefixed
from cogsmith.report.population_tables import statements
from cogsmith.report.sections import Item, Section
from cogsmith.report.tables import as_csv
from cogsmith.search.verdict import WINNER
from cogsmith.storage import read_record, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import PARAMS, Params
from cogsmith.study.sources import study_task
from cogsmith.study.stages.logs import POPULATIONS, tracker
from cogsmith.study.stages.sections import save_section
from cogsmith.study.tracker import log_files, log_table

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
    models = constrained(list({x.name: x for x in tested}.values()), plan.settings)
    found = estimate(plan, models, goes_on=True)
    for fit in found.models:
        for line in statements(fit) + [fit.refusal or ""] * bool(fit.refusal):
            say(f"{fit.model.name}: {line}.")
    folder = paths.population_folder(task, llm)
    record = {name: [fit.to_json() for fit in fits] for name, fits in vars(found).items()}
    write_record(folder / _FITS, record)
    export(folder, plan.task, plan.cohort, found.fits, as_csv)
    logged = {"task": task, "llm": llm, "analysis": plan.settings.model_dump()}
    logged["responses"] = ", ".join(found.fits[0].responses)
    with log.run(POPULATIONS, f"population of {task}, {llm}", logged, {task: paths.prepared(task)}):
        log_table(compare(found.fits, "evidence").set_index("model"))
        for part in PARTS:
            if len(rows := population_rows(found.models, part)):
                names = rows.filter(
                    ["model", "parameter", "level", "term", "other", "across", "who"]
                )
                log_table(rows.set_axis(names.apply(lambda x: "/".join(x.dropna()), axis=1)))
        log_files(folder)


def population_checks(params: Params, task: str, llm: str) -> None:
    log = tracker(params)
    plan = _plan(params, task)
    checks = check(plan, _estimates(task, llm).estimated)
    write_record(path := paths.population_checks_file(task, llm), checks.to_json())
    logged = {"task": task, "llm": llm, "analysis": plan.settings.model_dump()}
    with log.run(POPULATIONS, f"checks of {task}, {llm}", logged, {task: paths.prepared(task)}):
        for points, by in ((checks.curves.points, []), (checks.curves.quantiles, ["measure"])):
            if len(points):
                table = misfit(points, [*by, "axis"])
                log_table(table.set_axis(table[["model", *by, "axis"]].apply("/".join, axis=1)))
        if checks.recovery and len(table := checks.recovery.agreement()):
            log_table(table.set_axis(table["model"] + "/" + table["parameter"]))
        log_files(path)


def population_report(params: Params) -> None:
    items: list[Item] = []
    findings = []
    for task in params.tasks:
        plan = _plan(params, task)
        for llm in params.proposers:
            checks = Checks.from_json(read_record(paths.population_checks_file(task, llm)))
            section = population_section(plan, _estimates(task, llm), checks, "evidence")
            items += prefixed(section.items, f"{task}-{llm}")
            findings += [f"{task}-{llm}: {line}" for line in section.findings]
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


def _estimates(task: str, llm: str) -> Estimates:
    record = read_record(paths.population_folder(task, llm) / _FITS)
    return Estimates(**{name: list(map(Fit.from_json, fits)) for name, fits in record.items()})
