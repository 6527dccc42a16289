"""What a population analysis found, in sentences."""

import re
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
from cogsmith.report.apa import below_one, p_value, share, signed
from cogsmith.report.population_tables import number
from cogsmith.report.response_notes import joined
from cogsmith.responses.choices import CHOICES
from cogsmith.responses.registry import BY_KIND
from cogsmith.tasks.columns import PARTICIPANT

ALPHA = 1 - EFFECT_LEVEL
_CI = f"{EFFECT_LEVEL:.0%} credible interval"
_NUMBERS = "no one two three four five six seven eight nine".split()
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
    verdict = "and was reliably better" if row["p"] < ALPHA else "but was not reliably better"
    rival += ", the next best" * (count > 2)
    return (
        f"Of the {_in_words(count)} models, {name} best explained {_responses(analysis)}, "
        f"{verdict} than {rival}, {test}."
    )


def _in_words(count: int) -> str:
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)


def _prediction(analysis: Analysis) -> str:
    best, cohort = analysis.best, analysis.plan.cohort
    name = best.model.name
    if not best.has("new_person"):
        return f"We fitted the model {name} to {_responses(analysis)}."
    value = f"{best.per_choice('new_person'):.3g}"
    lead = f"For participants who were held out of the fit, {name} gave the"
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


def _described(analysis: Analysis, row: Row, n_tests: int) -> str:
    """An effect in words, with its size, its interval and its p."""
    scale = "logit" if row["effect"] is None else "effect"
    columns = analysis.plan.cohort.design.columns
    terms = next((x.terms for x in columns if x.label == row["term"]), ())
    name, values = row["parameter"], np.array([row[scale + x] for x in ("", "_low", "_high")])
    if len(terms) == 1:
        [term], way = terms, "higher" if values[0] > 0 else "lower"
        values = values if values[0] > 0 else -values[[0, 2, 1]]
        where = f"where {term.covariate} was {term.group} than where it was {term.reference}"
        where = f"for each SD of {term.covariate}" if term.group is None else where
        change = f"{name} was {number(values[0])} {way} {where}"
    else:
        change = f"the effect of {row['term']} on {name} was {signed(number(values[0]))}"
        change += " on the logit scale" * (scale == "logit")
    ends = signed(f"[{number(values[1])}, {number(values[2])}]")
    corrected = f"; corrected for {_in_words(n_tests)} tests, {p_value(row['p_holm'])}"
    return f"{change} ({_CI} {ends}, {p_value(row['p'])}{corrected * (n_tests > 1)})"


def _effects_of(fit: Fit | None) -> list[Row]:
    return sorted(fit.population.effects, key=lambda x: x["p"]) if fit and fit.population else []


def _main_effect(analysis: Analysis, fit: Fit) -> str:
    rows = _effects_of(fit)
    clearest, count = _described(analysis, rows[0], len(rows)), _n_reliable(rows)
    if rows[0]["p"] >= ALPHA:
        design = analysis.plan.cohort.design
        names = [term.covariate for column in design.columns for term in column.terms]
        names += [slope.label for slope in analysis.plan.cohort.slopes]
        found = f"no parameter varied reliably with {' or '.join(dict.fromkeys(names))}"
        found += f" ({'smallest ' * (len(rows) > 1)}{p_value(rows[0]['p'])})"
    elif count > 1:
        found = f"{_in_words(count)} effects were reliable; most clearly, {clearest}"
    else:
        found = clearest + ", which was not reliable after correction" * (not count)
    if wider := _effects_of(analysis.wider(fit)):
        count = _n_reliable(wider)
        found += (
            f"; with no exclusion on {analysis.plan.settings.sensitivity}, {_in_words(count)} "
            f"{'effects were' if count > 1 else 'effect was'} reliable after correction"
        )
    return f"In {fit.model.name}, {found}."


def _n_reliable(rows: list[Row]) -> int:
    return sum(row["p_holm"] < ALPHA for row in rows)


def effects(analysis: Analysis) -> list[str]:
    """A paragraph for each sample."""
    if not (fit := analysis.tested):
        return []
    samples = {f"In {fit.model.name}": fit}
    if wider := analysis.wider(fit):
        lifted, count = analysis.plan.settings.sensitivity, len(wider.participants)
        samples[f"With no exclusion on {lifted} (n = {count})"] = wider
    return [
        f"{lead}, {_listed(analysis, rows)}"
        for lead, x in samples.items()
        if (rows := _effects_of(x))
    ]


def _listed(analysis: Analysis, rows: list[Row]) -> str:
    if not (clear := [_described(analysis, x, len(rows)) for x in rows if x["p"] < ALPHA]):
        return "the credible interval of every effect included zero."
    text = f"{'; '.join(clear[:_MOST_LISTED])}."
    if (n_more := len(clear) - _MOST_LISTED) > 0:
        return f"{text} The intervals of {_in_words(n_more)} more excluded zero too."
    return text + " Every other interval included zero." * (len(rows) > len(clear))


def estimates(analysis: Analysis) -> list[str]:
    fit = next((x for x in analysis.ranked if x.population and x.population.parameters), None)
    if not (fit and fit.population):
        return []
    factors = "/".join(analysis.plan.cohort.factors)
    each = []
    for row in fit.population.parameters:
        level = f" in {factors} {row['level']}" if row["level"] else ""
        spread = f" (SD = {number(row['spread'])})" if row["spread"] else ""
        each.append(f"{signed(number(row['mean']))} for {row['parameter']}{level}{spread}")
    many = "means were" if len(each) > 1 else "mean was"
    return [f"In {fit.model.name}, the population {many} {joined(each)}."]


def fit_to_data(analysis: Analysis) -> list[str]:
    name, curves = analysis.best.model.name, analysis.checks.curves
    found = {"choice proportions": curves.points[curves.points["model"] == name]}
    if len(quantiles := curves.quantiles):
        own = quantiles[quantiles["model"] == name]
        found |= {f"quantiles of {x}": rows for x, rows in own.groupby("measure", sort=False)}
    sentences = []
    for what, points in found.items():
        if len(points):
            [row] = misfit(points, ()).to_dict("records")
            inside, gap = row["share within the band"], row["largest gap"]
            sentences.append(
                f"Of the {row['points']} {what} that we checked, {inside:.0%} lay within the "
                f"{BAND_LEVEL:.0%} range that {name} predicted, and the largest miss was "
                f"{number(gap) if what.startswith('quantiles') else share(gap)}."
            )
    return sentences


def recovery(analysis: Analysis) -> list[str]:
    found = analysis.checks.recovery
    assert found
    name = analysis.best.model.name
    rows = found.agreement().query("model == @name").dropna(subset="r").to_dict("records")
    each = [f"{share(row['r'])} for {row['parameter']}" for row in rows]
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
        credit = re.sub(r"\d{4}", r"(\g<0>)", CREDITS[folder_name(task.spec.dataset)])
        sentences.append(f"The data are those of {credit}.")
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
    if guessers := analysis.best.guessers():
        sentences.append(
            f"Judged by {analysis.best.model.name}, {_in_words(len(guessers))} of them probably "
            f"answered at random ({in_order(guessers)}), which gave them little weight in its "
            "estimates."
        )
    return sentences
