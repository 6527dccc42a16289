"""A fit in a notebook: its repr, its summary, its plots and its predictions."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cogsmith.checks.curves import predictive_curves
from cogsmith.console import printable
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.errors import CogsmithError
from cogsmith.fits.comparison import cautions, responses_in_common
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import PARTS, Fit, Fits, population_rows, the_only
from cogsmith.fits.scores import HELD_OUT
from cogsmith.report.exports import posterior_tree, trial_table
from cogsmith.report.methods import methods
from cogsmith.report.tables import as_text
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.measures import with_measures
from cogsmith.tasks.rates import EVERYONE, Rates
from cogsmith.tasks.task import load_task

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_PLOTS = ("estimates", "effects", "checks", "quantiles")
_MOST_ROWS = 12  # of a table in a repr


@dataclass(frozen=True)
class Views:
    """The methods of `Fit` and `Fits`, which document them."""

    fits: Fits

    @property
    def plan(self) -> Plan:
        if not (self.fits and (plan := self.fits[0].plan)):
            raise CogsmithError(
                "This fit does not hold its trials, as it is from a search or a file. Fit its "
                "model first: cogsmith.fit(task, fit)."
            )
        assert isinstance(plan, Plan)
        return plan

    def overview(self) -> str:
        """Of what is known already, so it computes nothing."""
        if not (fits := self.fits):
            return "No fits."
        rows = [
            {"model": fit.model.name, "participants": len(fit.participants)}
            | {name: fit.mean(name) for name in ("nll", "bic", "evidence") if fit.has(name)}
            | {f"p_{name}": fit.per_choice(name) for name in HELD_OUT if fit.has(name)}
            for fit in fits
        ]
        tables = [pd.DataFrame(rows)]
        if len(fits) == 1 and fits.estimated and fits[0].participants[0].parameters:
            tables.append(self.summary("parameters").filter(regex="^(?!model$|.*_sd$)"))
        texts = [as_text(x[:_MOST_ROWS]) + "\n..." * (len(x) > _MOST_ROWS) for x in tables]
        notes = [f"{fit.model.name}: {x}." for fit in fits for x in cautions(fit)]
        notes = [textwrap.shorten(note, 200) for note in notes[: _MOST_ROWS // 2]]
        return printable("\n\n".join(filter(None, [*texts, "\n".join(notes)])))

    def summary(self, part: str) -> pd.DataFrame:
        if part not in PARTS:
            raise CogsmithError(f"There is no part {part!r}, but {', '.join(PARTS)}.")
        fits = self.fits.estimated
        if part != "parameters" and not any(x.population and x.population.parameters for x in fits):
            raise CogsmithError(f"Only a population fit has {part}. Fit with population=True.")
        if part != "parameters":
            return population_rows(fits, part).dropna(axis=1, how="all")
        tables = [_parameters(fit) for fit in fits]
        return pd.concat([pd.DataFrame(), *tables], ignore_index=True)

    def plot(self, kind: str) -> "Figure":
        from cogsmith.report.figures import for_notebooks

        return for_notebooks(self._figure(kind))

    def _figure(self, kind: str) -> "Figure":
        from cogsmith.report import population_figures as figures
        from cogsmith.search.rates import predicted_rates

        fits = self.fits.estimated
        if kind not in _PLOTS:
            raise CogsmithError(f"There is no plot {kind!r}, but {', '.join(_PLOTS)}.")
        if kind == "effects":
            fit = the_only(self.fits)
            if not (fit.population and fit.population.trends):
                raise CogsmithError("Effects need a fit with a covariate of the participants.")
            return figures.trends({"everyone": (fit, self.plan.cohort.known)})
        if fits and fits[0].plan and isinstance(rates := self.plan.source, Rates):
            predicted = {x.model.name: predicted_rates(x, rates.table) for x in fits}
            return figures.rates(rates.table["rate"], predicted)
        if kind == "estimates":
            return figures.estimates(fits)
        plan = self.plan
        responses_in_common([x.model for x in fits], plan.layout)
        conditions, seed = plan.settings.conditions, plan.fitting.seed
        curves = predictive_curves(plan.task, plan.cohort, fits, conditions, seed)
        choices, others = curves.points, curves.quantiles
        if kind == "checks" and len(choices):
            return figures.curves(
                choices.assign(measure=choices["choice"] + ": " + choices["measure"])
            )
        if others.empty:
            raise CogsmithError(f"These fits have too few responses for a plot of {kind}.")
        return figures.quantiles(
            others.assign(axis=others["measure"] + " by " + others["axis"]), ""
        )

    def methods(self) -> str:
        responses = {fit.responses for fit in self.fits.models}
        if len(responses) > 1:
            raise CogsmithError("These models predict different responses. Pick one: fits[0].")
        return methods(self.plan, self.fits)

    def to_arviz(self) -> Any:
        from arviz import InferenceData

        if not (fit := the_only(self.fits)).posterior:
            raise CogsmithError(f"{fit.model.name} has no posterior. Fit it with population=True.")
        return InferenceData.from_datatree(posterior_tree(fit, self.plan))


def _parameters(fit: Fit) -> pd.DataFrame:
    """From the posterior, or else over people's own estimates."""
    if fit.population and fit.population.parameters:
        return population_rows([fit], "parameters").dropna(axis=1, how="all")
    values = pd.DataFrame([person.parameters for person in fit.participants], dtype=float)
    values[list(fit.no_effect)] = float("nan")
    table = pd.DataFrame({"mean": values.mean(), "spread": values.std(), "median": values.median()})
    table = table.rename_axis("parameter").reset_index()
    table.insert(0, "model", fit.model.name)
    return table


def predictions(fit: Fit, problems: str | Path | pd.DataFrame, encoding: str) -> pd.DataFrame:
    """Of choice rates, or of the trials of people who were fitted."""
    from cogsmith.search.rates import predicted_rates

    if [person.id for person in fit.participants] == [EVERYONE]:
        table = read_choice_problems(problems, with_rates=False, encoding=encoding)
        rates = predicted_rates(fit, table.assign(rate=0.5))  # no model sees the observed one
        return pd.DataFrame({"rate": rates, "model": fit.model.name})
    plan = Views(Fits([fit])).plan
    task = load_task(plan.given, problems, by=plan.settings.by)
    if plan.cohort.slopes:
        task = with_measures(task, plan.settings.formulas, plan.settings.by).task
    cohort = cohort_of(task, task.participants(), by=plan.settings.by)
    if unknown := set(cohort.ids) - {person.id for person in fit.participants}:
        raise CogsmithError(
            f"Participant {min(unknown)} was not fitted, and so has no parameters. To score a "
            'model on new people, fit with hold_out="people".'
        )
    if set(cohort.levels) - set(plan.cohort.levels):
        raise CogsmithError("These trials have a session or condition that was not fitted.")
    return trial_table(task, cohort, fit)
