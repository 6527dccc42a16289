"""A population analysis as a section of a report, or as a page of its own."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cogsmith import __version__
from cogsmith.checks.analysis import Checks
from cogsmith.checks.curves import BAND_LEVEL, QUANTILES, Curves, misfit
from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits, Row
from cogsmith.fits.scores import SCORES
from cogsmith.models.contract import in_words
from cogsmith.report import figures, population_figures
from cogsmith.report.methods import methods
from cogsmith.report.page import render_page
from cogsmith.report.population_tables import (
    comparison_table,
    estimate_tables,
    interval,
    number,
    sample_name,
    statements,
)
from cogsmith.report.sections import Code, Item, Picture, Prose, Section
from cogsmith.report.tables import Table
from cogsmith.responses.choices import CHOICES
from cogsmith.responses.registry import BY_KIND
from cogsmith.storage import fingerprint, write_text
from cogsmith.tasks.account import account_of, describe_data
from cogsmith.tasks.columns import SIMULATED_FROM

_ALPHA = 1 - EFFECT_LEVEL


def write_page(
    path: Path, section: Section, plan: Plan, split: str | None, warnings: list[str]
) -> None:
    provenance = {
        "Software": f"cogsmith {__version__}",
        "Participants": f"the {split} split" if split else "everyone included",
        "Hash of the fitted trials": fingerprint([x.to_json() for x in plan.people]),
    }
    simulated = SIMULATED_FROM in plan.task.cells
    with tempfile.TemporaryDirectory() as scratch:
        section.save(folder := Path(scratch, "analysis"), None, simulated)
        write_text(path, render_page([folder], simulated, None, provenance, warnings))


def population_section(plan: Plan, estimates: Fits, checks: Checks, metric: str) -> Section:
    task = plan.task
    models = estimates.models
    best = min(models, key=lambda fit: fit.mean(metric))
    drawn = [fit for fit in models if fit in (models[0], best) and fit.participants[0].intervals]
    sample = [f"{describe_data(task)}.", *account_of(task), *plan.cohort.notes]
    sample.append(f"{len(plan.cohort.ids)} participants were fitted.")
    sample += [f"{fit.model.name}: {line}." for fit in models for line in statements(fit)]
    tables = {
        x.name: x for x in estimate_tables(models, estimates.wider, plan.settings.sensitivity)
    }
    items: list[Item] = [
        "Sample and exclusions",
        Prose("sample", "How the data was read", sample),
        "Comparison",
        comparison_table(estimates, metric),
    ]
    if own := [tables.pop(x) for x in ("mixture", "population", "correlations") if x in tables]:
        items += ["Estimates", *own, *map(_estimates, drawn)]
    if tables:
        items += ["Effects", *tables.values()]
        items += [x for fit in drawn if (x := _trends(plan, fit, estimates))]
    items += ["Predictive checks", *_curves(checks.curves), *_quantiles(checks.curves, plan)]
    items += ["Recovery", *_recovery(checks, drawn)]
    items += ["Methods", Prose("methods", "What ran", [methods(plan, estimates, checks)])]
    for index, fit in enumerate(models, 1):
        items.append(Code(f"model-{index}", fit.model.name, fit.model.source))
    recipe = f"Population fits to {len(plan.cohort.ids)} participants of {task.name}."
    return Section(task.name, recipe, _findings(plan, estimates, checks, best, metric), items)


def prefixed(items: Sequence[Item], name: str) -> list[Item]:
    """So that several analyses can share a section."""
    return [
        f"{name}: {item.lower()}"
        if isinstance(item, str)
        else replace(item, name=f"{name}-{item.name}")
        for item in items
    ]


def _findings(plan: Plan, estimates: Fits, checks: Checks, best: Fit, metric: str) -> list[str]:
    name = best.model.name
    lines = []
    if others := [fit for fit in estimates.models if fit is not best]:
        second = min(others, key=lambda fit: fit.mean(metric))
        lines.append(
            f"{name} has the best {SCORES[metric].title}: {best.mean(metric):.2f} a person, "
            f"against {second.mean(metric):.2f} for {second.model.name}."
        )
    if best.has("new_person") and best.responses != (CHOICES,):
        kind = "density" if any(BY_KIND[x].is_density for x in best.responses) else "probability"
        lines.append(
            f"{name} predicts {in_words(best.responses)}, and gives a new person's response a "
            f"{kind} of {best.per_choice('new_person'):.3f} (geometric mean)."
        )
    elif best.has("new_person"):
        rivals = [fit for fit in estimates if fit.is_reference and not fit.notes]
        beside = "".join(f" The GRU gives {x.per_choice('new_person'):.3f}." for x in rivals)
        lines.append(
            f"{name} gives a new person's choice a probability of "
            f"{best.per_choice('new_person'):.3f} (geometric mean).{beside}"
        )
    samples = {"": best}
    if wider := _wider(estimates, best):
        lifted = plan.settings.sensitivity
        samples = {f", {sample_name(x, lifted, x is wider)}": x for x in (best, wider)}
    for sample, fit in samples.items():
        if fit.population and fit.population.effects:
            lines.append(f"In {name}{sample}: {_clear_effects(fit.population.effects)}")
    points = checks.curves.points
    if len(fitted := misfit(points[points["model"] == name])):
        inside = (fitted["share within the band"] @ fitted["points"]) / fitted["points"].sum()
        lines.append(
            f"In the predictive checks, {inside:.0%} of the points lie within the "
            f"{BAND_LEVEL:.0%} bands of {name}, and the largest gap is "
            f"{fitted['largest gap'].max():.2f}."
        )
    quantiles = checks.curves.quantiles
    for row in misfit(quantiles, ["measure"]).to_dict("records") if len(quantiles) else ():
        if row["model"] == name:
            lines.append(
                f"{row['share within the band']:.0%} of the quantiles of {row['measure']} lie "
                f"within its bands, and the largest gap is {row['largest gap']:.3g}."
            )
    fits = [*estimates.models, *estimates.wider]
    cautions = [f"{fit.model.name}: {note}." for fit in fits for note in fit.notes]
    return [*lines, *dict.fromkeys(cautions)]


def _clear_effects(rows: list[Row]) -> str:
    clear = [_effect(row) for row in rows if row["p"] < _ALPHA]
    if not clear:
        return f"no effect differs clearly from zero ({len(rows)} tested, at p < {_ALPHA:.2f})."
    n_corrected = sum(row["p_holm"] < _ALPHA for row in rows)
    return (
        f"p < {_ALPHA:.2f} for {len(clear)} of {len(rows)} effects, and for {n_corrected} after "
        f"correction: {'; '.join(clear)}."
    )


def _effect(row: Row) -> str:
    scale = "logit" if row["effect"] is None else "effect"
    return (
        f"{row['parameter']} by {row['term']}, {scale} {number(row[scale])} "
        f"{interval(row, scale)}, {_p(row['p'])} (corrected, {_p(row['p_holm'])})"
    )


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _wider(estimates: Fits, fit: Fit) -> Fit | None:
    return next((x for x in estimates.wider if x.model.name == fit.model.name), None)


def _file_name(kind: str, name: str) -> str:
    return f"{kind}-{''.join(x if x.isalnum() else '_' for x in name)}"


def _estimates(fit: Fit) -> Picture:
    title = f"{fit.model.name}: each participant's estimate, with its {LEVEL:.0%} interval"
    return Picture(
        _file_name("estimates", fit.model.name), title, population_figures.estimates([fit])
    )


def _trends(plan: Plan, fit: Fit, estimates: Fits) -> Picture | None:
    if not (fit.population and fit.population.trends):
        return None
    lifted = plan.settings.sensitivity
    samples = {sample_name(fit, lifted, False): (fit, plan.cohort.known)}
    notes = [
        "Dots are people's estimates, which lean towards the fitted mean. They show the data, and "
        "must not be tested again."
    ]
    if (wider := _wider(estimates, fit)) and plan.wider:
        samples[sample_name(wider, lifted, True)] = (wider, plan.wider.known)
        notes.append("Orange dots are those who are otherwise excluded.")
    title = (
        f"{fit.model.name}: the population's mean by each covariate, with its {EFFECT_LEVEL:.0%} "
        "interval"
    )
    drawn = population_figures.trends(samples)
    return Picture(_file_name("trends", fit.model.name), title, drawn, tuple(notes))


def _curves(curves: Curves) -> list[Item]:
    notes = [
        f"Points are people's share of choices. Bands hold {BAND_LEVEL:.0%} of what each model "
        "would give, over each person's posterior. The last choice is the latest in the same block "
        "and, if the task has states, in the same state."
    ]
    notes += _one_step_notes(curves)
    if curves.points.empty:
        too_few = Prose("checks", "No checks", ["There are too few responses for a curve."])
        return [too_few] if curves.quantiles.empty else []
    items: list[Item] = [
        Picture(
            _file_name("curves", choice),
            f"{choice}: people and models",
            population_figures.curves(points),
            tuple(notes),
        )
        for choice, points in curves.points.groupby("choice", sort=False)
    ]
    return [*items, Table("misfit", "How far people lie from each model", misfit(curves.points))]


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
            f"From the bottom up, the quantiles {', '.join(map(str, QUANTILES))} of everyone's "
            f"trials together. Bars hold {BAND_LEVEL:.0%} of what each model would give."
        ]
        if step.quantile_note:
            notes.append(step.quantile_note)
        drawn = population_figures.quantiles(points, f"{name} ({step.unit})" if step.unit else name)
        title = f"{name}: quantiles of people and models"
        notes += _one_step_notes(curves)
        items.append(Picture(_file_name("quantiles", name), title, drawn, tuple(notes)))
    title = "How far people's quantiles lie from each model's, in seconds or the scale's units"
    return [*items, Table("quantiles", title, misfit(curves.quantiles, ["measure", "axis"]))]


def _recovery(checks: Checks, drawn: list[Fit]) -> list[Item]:
    if not (recovery := checks.recovery):
        return [Prose("recovery", "Not run", [checks.why_no_recovery or ""])]
    refused = [f"{x}, on its own simulated people: {why}." for x, why in recovery.refusals.items()]
    if recovery.parameters.empty:
        return [Prose("recovery", "Not run", [*refused] or ["No model has a parameter."])]
    title = "Recovery, on participants simulated from the fitted populations"
    notes = [f"covered is the share of {LEVEL:.0%} intervals that hold the true value.", *refused]
    if len(recovery.winners) > 1:
        outcomes = "; ".join(f"{won} on those from {x}" for x, won in recovery.winners.items())
        notes.append(f"Over all simulated participants, the best evidence is that of {outcomes}.")
    shown = recovery.parameters[recovery.parameters["model"].isin([x.model.name for x in drawn])]
    items: list[Item] = [Table("recovery", title, recovery.agreement(), tuple(notes))]
    if len(shown):
        items.append(Picture("recovery", title, figures.recovery(shown, recovery.confusion)))
    return items
