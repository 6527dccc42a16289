"""A population analysis as a section of a report, or as a page or a manuscript of its own."""

import ast
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cogsmith import __version__
from cogsmith.checks.analysis import Checks
from cogsmith.checks.curves import BAND_LEVEL, QUANTILES, Curves, misfit
from cogsmith.fits.comparison import cautions
from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits
from cogsmith.fits.scores import SCORES
from cogsmith.models import contract
from cogsmith.report import apa, figures, findings, outline, population_figures
from cogsmith.report.equations import equations, notation
from cogsmith.report.finding_figure import finding_picture
from cogsmith.report.findings import Analysis
from cogsmith.report.methods import method_paragraphs
from cogsmith.report.page import render_page
from cogsmith.report.population_tables import (
    comparison_cells,
    estimate_tables,
    exceedance_notes,
    sample_name,
)
from cogsmith.report.references import cited_in
from cogsmith.report.response_notes import joined, response_notes
from cogsmith.report.sections import Code, Equations, Item, Picture, Prose, Section
from cogsmith.report.tables import Table
from cogsmith.storage import fingerprint, write_text
from cogsmith.tasks.account import account_of, describe_data
from cogsmith.tasks.columns import SIMULATED_FROM

_MISFIT = (
    f"The band covers {BAND_LEVEL:.0%} of a model's predictions, so even the true model leaves "
    "some points outside it. A gap is the distance between an observed and a predicted value."
)
_SIMULATED = "These results are on simulated data, and say nothing about people."


def write_report(
    path: Path, section: Section, plan: Plan, split: str | None, warnings: list[str]
) -> None:
    """By its suffix: a page, or a manuscript in Word or LaTeX."""
    provenance = {
        "Software": f"cogsmith {__version__}",
        "Participants": f"the {split} split" if split else "everyone included",
        "Hash of the fitted trials": fingerprint([x.to_json() for x in plan.people]),
    }
    simulated, suffix = SIMULATED_FROM in plan.task.cells, path.suffix.lower()
    if suffix in (".docx", ".tex"):
        from cogsmith.report.latex import write_latex
        from cogsmith.report.word import write_word

        above = [*[_SIMULATED] * simulated, *warnings, *section.findings]
        write = write_word if suffix == ".docx" else write_latex
        write(outline.outline_of(section, path, above, provenance), path, simulated)
        return
    with tempfile.TemporaryDirectory() as scratch:
        section.save(folder := Path(scratch, "analysis"), None, simulated)
        write_text(path, render_page([folder], simulated, None, provenance, warnings))


def population_section(plan: Plan, estimates: Fits, checks: Checks, metric: str) -> Section:
    """Its `findings` are the cautions that go with its opening."""
    analysis, task, models = Analysis(plan, estimates, checks, metric), plan.task, estimates.models
    shown = (models[0], analysis.best, analysis.tested)
    drawn = [fit for fit in models if fit in shown and fit.participants[0].intervals]
    found = estimate_tables(models, estimates.wider, plan.settings.sensitivity)
    tables = {table.name: apa.worded(table) for table in found}
    items: list[Item] = ["Comparison", *_text("comparison", findings.comparison(analysis))]
    items += _comparison(analysis)
    if own := [tables.pop(x) for x in ("mixture", "population", "correlations") if x in tables]:
        items += ["Estimates", *_text("estimates", findings.estimates(analysis))]
        items += [*own, *map(_estimates, drawn)]
    if tables:
        items += ["Effects", Prose("effects", "", findings.effects(analysis)), *tables.values()]
        items += [x for fit in drawn if (x := _trends(analysis, fit))]
    items += ["Predictive checks", *_text("checked", findings.fit_to_data(analysis))]
    items += [*_curves(checks.curves), *_quantiles(checks.curves, plan)]
    items += ["Recovery", *_recovery(analysis, drawn)]
    items += [outline.MODELS, *_equations(models)]
    items += [outline.SAMPLE, *_text("sample", findings.sample(analysis))]
    methods = method_paragraphs(plan, estimates, checks)
    items += [outline.METHODS, Prose("methods", "", methods)]
    listed = ["".join(reference.in_full()) for reference in cited_in(methods)]
    items += [outline.REFERENCES, Prose("references", "", listed)]
    reading = [f"{describe_data(task)}.", *account_of(task), *plan.cohort.notes]
    items += [outline.READING, Prose("reading", "", reading), outline.CODE]
    items += [Code(f"model-{i}", x.model.name, x.model.source) for i, x in enumerate(models, 1)]
    noted = [f"{x.model.name}: {note}." for x in [*models, *estimates.wider] for note in x.notes]
    return Section(
        f"A computational analysis of {task.name}",
        f"Population fits to {len(plan.cohort.ids)} participants of {task.name}.",
        list(dict.fromkeys(noted)),
        items,
        opening=findings.opening(analysis),
        picture=finding_picture(analysis),
    )


def prefixed(items: Sequence[Item], name: str) -> list[Item]:
    """So that several analyses can share a section."""
    return [
        f"{name}: {item.lower()}"
        if isinstance(item, str)
        else replace(item, name=f"{name}-{item.name}")
        for item in items
    ]


def _text(name: str, sentences: Sequence[str]) -> list[Prose]:
    return [Prose(name, "", [" ".join(sentences)])] if sentences else []


def _comparison(analysis: Analysis) -> list[Table]:
    """One table for the verdict, and one for the other scores."""
    fits, metric = analysis.fits, analysis.metric
    table = Table("comparison", "Comparison of the models", comparison_cells(fits, metric))
    columns = [*table.cells]
    notes = [
        "Scores are means over participants, and lower is better.",
        *response_notes(fits[0].responses),
    ]
    if "t" in columns:
        notes.append(
            f"Each t test is paired, and compares the {SCORES[metric].title} with that of "
            f"{fits[0].model.name}; a positive t is worse. Exceedance is the probability that a "
            "model is the most common one, and its protected form allows that none may be."
        )
    notes += exceedance_notes(table.cells)
    notes += [f"For {fit.model.name}: {'; '.join(x)}." for fit in fits if (x := cautions(fit))]
    verdict = [
        "parameters",
        metric,
        "sem",
        "t",
        "p",
        "exceedance",
        "protected_exceedance",
        "same_as",
    ]
    first = apa.worded(table, ["model", *verdict], notes)
    others = replace(table, name="scores", title="Other measures of fit and prediction")
    note = (
        "The likelihood and BIC are at each participant's own best values, and lower is better. "
        "Prediction is the geometric mean of the probability or density of a response that had no "
        "part in the fit, and higher is better. Errors are those of the numerical integration."
    )
    second = apa.worded(others, [name for name in columns if name not in verdict], [note])
    return [replace(first, cells=first.cells[: len(fits.models)]), second]


def _equations(fits: Sequence[Fit]) -> list[Item]:
    items = [
        Equations(f"equations-{index}", fit.model.name, _about(fit), equations(fit.model.source))
        for index, fit in enumerate(fits, 1)
    ]
    return [*_text("notation", [notation([line for x in items for line in x.lines])]), *items]


def _about(fit: Fit) -> str:
    function = contract.model_function(contract.parse(fit.model.source))
    words = (ast.get_docstring(function) or "").split()
    listed = [apa.signed(f"{name} ({a:g} to {b:g})") for name, (a, b) in fit.bounds.items()]
    many = "parameter is" if len(listed) == 1 else "parameters are"
    words.append(f"Its free {many} {joined(listed)}." if listed else "It has no free parameter.")
    for name, (low, high) in fit.population.widened.items() if fit.population else ():
        first = apa.signed(f"{low:g} to {high:g}")
        words.append(f"We widened the range of {name} from {first}, as estimates crowded its end.")
    return " ".join(words)


def _file_name(kind: str, name: str) -> str:
    return f"{kind}-{''.join(x if x.isalnum() else '_' for x in name)}"


def _estimates(fit: Fit) -> Picture:
    title = f"Each participant's estimates in {fit.model.name}, with {LEVEL:.0%} credible intervals"
    return Picture(
        _file_name("estimates", fit.model.name), title, population_figures.estimates([fit])
    )


def _trends(analysis: Analysis, fit: Fit) -> Picture | None:
    plan = analysis.plan
    if not (fit.population and fit.population.trends):
        return None
    lifted = plan.settings.sensitivity
    samples = {sample_name(fit, lifted, False): (fit, plan.cohort.known)}
    notes = [
        f"Lines and bars show the population mean, with its {EFFECT_LEVEL:.0%} credible interval. "
        "Dots are participants' estimates. These are pulled towards that mean, so testing them "
        "again would overstate an effect."
    ]
    if (wider := analysis.wider(fit)) and plan.wider:
        samples[sample_name(wider, lifted, True)] = (wider, plan.wider.known)
        notes.append("Orange dots are the participants who are otherwise excluded.")
    title = f"How the parameters of {fit.model.name} vary with each predictor"
    drawn = population_figures.trends(samples)
    return Picture(_file_name("trends", fit.model.name), title, drawn, tuple(notes))


def _curves(curves: Curves) -> list[Item]:
    notes = [
        "Black dots are the observed proportions of choices. Bands and bars cover "
        f"{BAND_LEVEL:.0%} of what each model predicts. The last choice is the most recent one in "
        "the same block and, if the task has states, in the same state."
    ]
    notes += _one_step_notes(curves)
    if curves.points.empty:
        too_few = Prose("checks", "", ["There were too few responses for a predictive check."])
        return [too_few] if curves.quantiles.empty else []
    items: list[Item] = [
        Picture(
            _file_name("curves", choice),
            f"Observed and predicted behaviour: {choice}",
            population_figures.curves(points),
            tuple(notes),
        )
        for choice, points in curves.points.groupby("choice", sort=False)
    ]
    table = Table("misfit", "How well each model reproduces the choices", misfit(curves.points))
    return [*items, apa.worded(table, notes=[_MISFIT])]


def _one_step_notes(curves: Curves) -> list[str]:
    notes = []
    for reason in dict.fromkeys(curves.why_one_step.values()):
        names = ", ".join(name for name, why in curves.why_one_step.items() if why == reason)
        notes.append(
            f"For {names}, these are one-step-ahead predictions from people's real histories, "
            f"which is a weaker check than simulation. {reason}"
        )
    return notes


def _quantiles(curves: Curves, plan: Plan) -> list[Item]:
    if curves.quantiles.empty:
        return []
    items: list[Item] = []
    for name, points in curves.quantiles.groupby("measure", sort=False):
        step = plan.task.layout.measures[name]
        notes = [
            f"From the bottom up, black dots are the {joined(list(map(apa.share, QUANTILES)))} "
            f"quantiles of all participants' trials. Bars cover {BAND_LEVEL:.0%} of what each "
            "model predicts."
        ]
        if step.quantile_note:
            notes.append(step.quantile_note)
        drawn = population_figures.quantiles(points, f"{name} ({step.unit})" if step.unit else name)
        title = f"{name}: quantiles of people and models"
        notes += _one_step_notes(curves)
        items.append(Picture(_file_name("quantiles", name), title, drawn, tuple(notes)))
    title = "How well each model reproduces the quantiles, in seconds or the scale's units"
    table = Table("quantiles", title, misfit(curves.quantiles, ["measure", "axis"]))
    return [*items, apa.worded(table, notes=[_MISFIT])]


def _recovery(analysis: Analysis, drawn: list[Fit]) -> list[Item]:
    if not (recovery := analysis.checks.recovery):
        return [
            *_text("recovery", ["Recovery was not tested.", analysis.checks.why_no_recovery or ""])
        ]
    if recovery.parameters.empty:
        return [*_text("recovery", findings.recovery(analysis) or ["No model has a parameter."])]
    note = (
        "The participants were simulated from the fitted populations. The correlation r is between "
        "their true and estimated values, and the typical error is a root mean square. Coverage is "
        f"the share of {LEVEL:.0%} intervals that held the true value."
    )
    table = apa.worded(Table("recovery", "Parameter recovery", recovery.agreement(), (note,)))
    items: list[Item] = [*_text("recovered", findings.recovery(analysis)), table]
    shown = recovery.parameters[recovery.parameters["model"].isin([x.model.name for x in drawn])]
    if len(shown):
        title = "True and estimated values of simulated participants"
        items.append(Picture("recovery", title, figures.recovery(shown, recovery.confusion)))
    return items
