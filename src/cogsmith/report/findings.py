"""What a population analysis found, in sentences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogsmith.checks.analysis import Checks
from cogsmith.checks.curves import BAND_LEVEL, misfit
from cogsmith.data.sources import CREDITS, folder_name
from cogsmith.data.tables import in_order
from cogsmith.fits.comparison import compare
from cogsmith.fits.effects import EFFECT_LEVEL
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits, Row
from cogsmith.fits.scores import SCORES
from cogsmith.report.apa import below_one, p_value, signed
from cogsmith.report.population_tables import interval, number
from cogsmith.report.response_notes import joined
from cogsmith.responses.choices import CHOICES
from cogsmith.responses.registry import BY_KIND
from cogsmith.tasks.columns import PARTICIPANT

ALPHA = 1 - EFFECT_LEVEL
_CI = f"{EFFECT_LEVEL:.0%} credible interval"
_MOST_LISTED = 6  # effects in a paragraph


@dataclass(frozen=True)
class Analysis:
    plan: Plan
    fits: Fits
    checks: Checks
    metric: str

    @cached_property
    def ranked(self) -> list[Fit]:
        """In a mixture, by how many follow each."""
        if self.is_mixture:
            return sorted(self.fits.models, key=lambda fit: -fit.mean("p_model"))
        return sorted(self.fits.models, key=lambda fit: fit.mean(self.metric))

    @property
    def best(self) -> Fit:
        return self.ranked[0]

    @property
    def is_mixture(self) -> bool:
        return self.fits[0].participants[0].p_model is not None

    @property
    def tested(self) -> Fit | None:
        """The best of those that have effects."""
        return next((x for x in self.ranked if x.population and x.population.effects), None)

    def wider(self, fit: Fit) -> Fit | None:
        return next((x for x in self.fits.wider if x.model.name == fit.model.name), None)


def opening(analysis: Analysis) -> list[str]:
    """Two sentences: on the models, and on any effects or else on how well the best one does."""
    about = [_verdict(analysis)] if len(analysis.ranked) > 1 else []
    about += [_prediction(analysis), *fit_to_data(analysis)]
    about.append("There were too few responses to check it against simulations.")
    return [about[0], _main_effect(analysis, fit) if (fit := analysis.tested) else about[1]]


def _responses(analysis: Analysis) -> str:
    return f"the {joined(analysis.best.responses)} of {len(analysis.plan.cohort.ids)} participants"


def _verdict(analysis: Analysis) -> str:
    if analysis.is_mixture:
        rows = {x.model.name: x.population.shares[0] for x in analysis.ranked if x.population}
        each = [f"{row['share']:.0%} followed {name}" for name, row in rows.items()]
        return f"Judging by {_responses(analysis)}, an estimated {joined(each)}."
    best, second = analysis.ranked[:2]
    row = compare([best, second], analysis.metric).iloc[1]
    name, rival, count = best.model.name, second.model.name, len(analysis.ranked)
    if pd.isna(row["p"]):
        return f"The models {name} and {rival} explained {_responses(analysis)} equally well."
    freedom = len(best.by_person(best.values(analysis.metric))) - 1
    test = f"t({freedom}) = {row['t']:.2f}, {p_value(row['p'])}"
    lead = f"Of {count} models, {name} best explained {_responses(analysis)}"
    if row["p"] < ALPHA:
        return f"{lead}, and was reliably better than {rival}{', the next best' * (count > 2)}, {test}."
    return f"{lead}, but was not reliably better than {rival}, {test}."


def _prediction(analysis: Analysis) -> str:
    best, cohort = analysis.best, analysis.plan.cohort
    name = best.model.name
    if not best.has("new_person"):
        return f"We fitted the model {name} to {_responses(analysis)}."
    value = f"{best.per_choice('new_person'):.3g}"
    lead = f"For participants who were held out of the fit, the model {name} gave the"
    if best.responses != (CHOICES,):
        kind = "density" if any(BY_KIND[x].is_density for x in best.responses) else "probability"
        return f"{lead} observed {joined(best.responses)} a typical {kind} of {value}."
    choices = analysis.plan.layout.only([CHOICES]).choices
    log_chance = sum(
        step.log_chance(x.trials.rows) or 0 for x in cohort.sittings for step in choices
    )
    chance = np.exp(log_chance / best.values("n_choices").sum())
    beside = [f"{chance:.2f} for guessing"]
    networks = [fit for fit in analysis.fits if fit.is_reference and not fit.notes]
    beside += [f"{x.per_choice('new_person'):.2f} for a small neural network" for x in networks]
    numbers = below_one(f"{best.per_choice('new_person'):.2f}, against {joined(beside)}")
    return f"{lead} observed choice a typical probability of {numbers}."


def comparison(analysis: Analysis) -> list[str]:
    if len(ranked := analysis.ranked) < 2:
        return [_prediction(analysis)]
    metric = analysis.metric
    scores = joined([signed(f"{x.mean(metric):.2f}") + f" for {x.model.name}" for x in ranked])
    sentences = [
        _verdict(analysis),
        f"The mean {SCORES[metric].title}, where lower is better, was {scores}.",
    ]
    return sentences + [_prediction(analysis)] * analysis.best.has("new_person")


def _change(analysis: Analysis, row: Row) -> str:
    """An effect in words, with its size and its interval."""
    scale = "logit" if row["effect"] is None else "effect"
    name, size = row["parameter"], number(abs(row[scale]))
    terms = next(
        (x.terms for x in analysis.plan.cohort.design.columns if x.label == row["term"]), ()
    )
    ends = signed(interval(row, scale))
    if len(terms) != 1:
        unit = " on the logit scale" * (scale == "logit")
        return f"the effect of {row['term']} on {name} was {signed(number(row[scale]))}{unit} ({_CI} {ends}"
    [term] = terms
    if row[scale] < 0:  # the interval is of the size that is named
        ends = signed(
            interval({"x_low": -row[f"{scale}_high"], "x_high": -row[f"{scale}_low"]}, "x")
        )
    way = "higher" if row[scale] > 0 else "lower"
    if term.group is None:
        return f"{name} was {size} {way} for each SD of {term.covariate} ({_CI} {ends}"
    groups = f"where {term.covariate} was {term.group} than where it was {term.reference}"
    return f"{name} was {size} {way} {groups} ({_CI} {ends}"


def _tested(analysis: Analysis, row: Row, n_tests: int) -> str:
    corrected = f"; corrected for {n_tests} tests, {p_value(row['p_holm'])}" * (n_tests > 1)
    return f"{_change(analysis, row)}, {p_value(row['p'])}{corrected})"


def _effects_of(fit: Fit | None) -> list[Row]:
    return sorted(fit.population.effects, key=lambda x: x["p"]) if fit and fit.population else []


def _main_effect(analysis: Analysis, fit: Fit) -> str:
    rows = _effects_of(fit)
    n_clear = sum(row["p_holm"] < ALPHA for row in rows)
    lead = f"In {fit.model.name}, " if len(analysis.ranked) > 1 else "In that model, "
    if not n_clear:
        lead += "no effect was reliable"
        lead += (
            " after correction; at the most, "
            if rows[0]["p"] < ALPHA
            else "; the clearest was that "
        )
    elif n_clear > 1:
        lead += f"{n_clear} effects were reliable, and the clearest was that "
    sentence = lead + _tested(analysis, rows[0], len(rows))
    if wider := _effects_of(analysis.wider(fit)):
        count = sum(row["p_holm"] < ALPHA for row in wider)
        verdict = (
            f"{count or 'no'} effect{'s were' if count > 1 else ' was'} reliable after correction"
        )
        sentence += f"; with no exclusion on {analysis.plan.settings.sensitivity}, {verdict}"
    return f"{sentence}."


def effects(analysis: Analysis) -> list[str]:
    """A paragraph for each sample."""
    if not (fit := analysis.tested):
        return []
    samples = {f"In {fit.model.name}": fit}
    if wider := analysis.wider(fit):
        lifted, count = analysis.plan.settings.sensitivity, len(wider.participants)
        samples[f"With no exclusion on {lifted} (n = {count})"] = wider
    paragraphs = []
    for lead, own in samples.items():
        rows = _effects_of(own)
        clear = [_tested(analysis, row, len(rows)) for row in rows if row["p"] < ALPHA]
        listed = "; and ".join(clear[:_MOST_LISTED])
        rest = ""
        if len(clear) > _MOST_LISTED:
            rest = f" The intervals of {len(clear) - _MOST_LISTED} more effects also left out zero."
        elif clear and len(rows) > len(clear):
            rest = " Every other effect's interval included zero."
        paragraphs += [
            f"{lead}, {listed or 'the interval of every effect included zero'}.{rest}"
        ] * bool(rows)
    return paragraphs


def estimates(analysis: Analysis) -> list[str]:
    fit = next((x for x in analysis.ranked if x.population and x.population.parameters), None)
    if not (fit and fit.population):
        return []
    each = [
        signed(number(row["mean"])) + f" for {row['parameter']}"
        + (f" in {row['level']}" if row["level"] else "")
        + (f" (SD = {number(row['spread'])})" if row["spread"] else "")
        for row in fit.population.parameters
    ]  # fmt: skip
    return [f"In {fit.model.name}, the population means were {joined(each)}."]


def fit_to_data(analysis: Analysis) -> list[str]:
    name, curves = analysis.best.model.name, analysis.checks.curves
    found = {"choices": curves.points[curves.points["model"] == name]}
    if len(quantiles := curves.quantiles):
        own = quantiles[quantiles["model"] == name]
        found |= {f"quantiles of {x}": rows for x, rows in own.groupby("measure", sort=False)}
    sentences = []
    for what, points in found.items():
        if len(points):
            [row] = misfit(points, ()).to_dict("records")
            counted = "choice proportions" if what == "choices" else what
            gap = (
                below_one(f"{row['largest gap']:.2f}")
                if what == "choices"
                else number(row["largest gap"])
            )
            sentences.append(
                f"Of the {row['points']} {counted} that we checked, {row['share within the band']:.0%} "
                f"lay within the {BAND_LEVEL:.0%} range that {name} predicted, and the largest "
                f"miss was {gap}."
            )
    return sentences


def recovery(analysis: Analysis) -> list[str]:
    found = analysis.checks.recovery
    assert found
    name = analysis.best.model.name
    rows = found.agreement().query("model == @name").dropna(subset="r").to_dict("records")
    each = [signed(below_one(f"{row['r']:.2f}")) + f" for {row['parameter']}" for row in rows]
    sentences = []
    if each:
        sentences.append(
            f"For participants simulated from {name}, true and estimated values correlated at "
            f"{joined(each)}."
        )
    if len(found.winners) > 1:
        wrong = [
            f"{won} beat {true} on data from {true}"
            for true, won in found.winners.items()
            if won != true
        ]
        sentences.append(
            f"The comparison did not always find the true model: {joined(wrong)}."
            if wrong
            else "Each model had the best evidence on the data that it had simulated."
        )
    return sentences + [
        f"For {x}, on its own simulated participants, {why}." for x, why in found.refusals.items()
    ]


def sample(analysis: Analysis) -> list[str]:
    task, cohort = analysis.plan.task, analysis.plan.cohort
    counts = [sum(len(x.places) for x in own) for own in cohort.by_person().values()]
    each = f"{counts[0]:,}" if len(set(counts)) == 1 else f"{min(counts):,} to {max(counts):,}"
    sentences = [f"We analysed {len(counts)} participants, with {each} trials each."]
    if task.is_published and task.spec.dataset:
        sentences.append(f"The data are those of {CREDITS[folder_name(task.spec.dataset)]}.")
    places = np.concatenate([x.places for x in cohort.sittings])
    n_ids, n_kept = len(task.rows.all_ids), task.coder.cells[PARTICIPANT].iloc[places].nunique()
    if n_kept < n_ids:
        sentences.append(
            f"Of the {n_ids} ids in the data, {n_ids - n_kept} were excluded, or were in another "
            "split of the sample."
        )
    if n_missed := int((~task.complete).sum()):
        share = n_missed / len(task.cells)
        sentences.append(f"Trials with a missing response ({share:.1%}) were left out.")
    for fit in analysis.fits.models:
        if guessers := fit.guessers():
            sentences.append(
                f"Under {fit.model.name}, {len(guessers)} most likely answered at random, and so "
                f"had almost no weight in its estimates (participant {in_order(guessers)})."
            )
    return sentences
