"""A search on choice rates: what the LLM is told, and the regret that is fed back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cogsmith.data.problems import DAYS_IN, Problem, Targets, problems_in, targets_in
from cogsmith.fits.cross_validation import Features, Learner, assign_folds, held_out_predictions
from cogsmith.fits.people import FitSettings, committed_probabilities
from cogsmith.fits.result import Fit
from cogsmith.models.catalog import EXPECTED_VALUE, rates_library, users_mechanisms
from cogsmith.models.contract import Model
from cogsmith.models.grammar.vocabulary import rates_vocabulary
from cogsmith.search.proposers.brief import Brief, in_figures
from cogsmith.search.proposers.prompt import score_feedback
from cogsmith.search.subject import Subject
from cogsmith.storage import file_hash, fingerprint
from cogsmith.tasks.layout import Floats, Layout, Trials
from cogsmith.tasks.rates import Rates, as_trials, problem_ids, split_problems

_REFERENCE_FOLDS = 5
_FEATURES_SHOWN = 4
_DESCRIPTION = (
    "People chose between two options for money, A (option 0) and B (option 1). A model gives the "
    "probability of choosing each, and one set of parameters must explain everyone's choices."
)
_MEANINGS = {
    "outcomes": "task.outcomes[option, k] is an amount, from the highest down; a loss is negative",
    "probabilities": "task.probabilities[option, k] is its probability",
    "n_outcomes": "task.n_outcomes[option] is how many outcomes the option has",
    "delays": "task.delays[option] is the days until it is paid",
    "ambiguous": (
        "task.ambiguous[option] is 1 if its probabilities were hidden; they are then equal"
    ),
    "correlation": "task.correlation is that of the two options' outcomes, from -1 to 1",
    "feedback": "task.feedback is 1 if people saw the outcome of each choice",
}


def predicted_rates(fit: Fit, table: pd.DataFrame) -> Floats:
    return _rates_at(fit.model, fit.participants[0].parameters, *as_trials(table))


def _rates_at(model: Model, point: Mapping[str, float], layout: Layout, trials: Trials) -> Floats:
    committed = committed_probabilities(model, layout, trials, dict(point))
    return np.asarray(np.array(committed)[:, 1] / np.sum(committed, axis=1))


def cross_entropy(predicted: Floats, rates: Floats) -> Floats:
    """For one choice on each problem."""
    logs = np.log(np.maximum([1 - predicted, predicted], 1e-100))
    return np.asarray(-(1 - rates) * logs[0] - rates * logs[1])


def reference_predictions(table: pd.DataFrame, learner: Learner, features: Features) -> Floats:
    """For the validation problems, each from a fit to the other folds of that split alone."""
    validation = split_problems(table).validation
    targets = targets_in(validation)
    folds = assign_folds(targets, _REFERENCE_FOLDS, seed=0)
    return held_out_predictions(learner, features(validation), targets, folds)


def rates_subject(task: Rates, reference: Floats | None, n_shown: int) -> Subject:
    """With a reference, the feedback adds the problems on which it most outdoes the best model:
    scientific regret minimisation (Agrawal, Peterson & Griffiths 2020), as automated in ASMR."""
    splits = task.splits
    layout, trials = as_trials(splits.validation)
    # An input that never varies is not worth the LLM's attention.
    fields = tuple(
        field
        for field in layout.fields
        if np.ptp(trials.rows[:, field.span], axis=0).any()
        or f"task.{field.name}" in EXPECTED_VALUE.source
    )
    lines = [_MEANINGS[field.name] for field in fields]
    lines.append("task.choose(p) takes the probabilities of choosing A and B")
    examples = tuple(_narrate(splits.prompt))
    interface = "\n".join(f"- {line}" for line in lines)
    brief = Brief(
        _DESCRIPTION,
        interface,
        (examples,) if examples else (),
        EXPECTED_VALUE,
        replace(layout, fields=fields),
        "Problems, set",
    )
    seen = (*problem_ids(splits.prompt), *problem_ids(splits.validation))
    targets = targets_in(splits.validation)
    subject = Subject(
        task.name,
        brief,
        layout,
        [trials],
        seen,
        partial(rates_library, layout, trials),
        partial(rates_vocabulary, layout, trials),
        fingerprint([file_hash(path) for path in users_mechanisms()]),
        partial(_misfits, splits.validation, reference, n_shown),
        by_problem=partial(_deviance_by_group, targets, layout, trials),
        groups=np.asarray(targets.groups),
    )
    if reference is None or not n_shown:
        return subject
    rates, words = targets.rates, _narrate(splits.validation)

    def with_regret(best: Fit, tried: Sequence[tuple[str, ...]], metric: str) -> str:
        own = predicted_rates(best, splits.validation)
        worst = [
            f"{words[i]}; the best model says {own[i]:.0%}, and a good predictor {reference[i]:.0%}"
            for i in _most_regret(own, reference, rates)[:n_shown]
        ]
        parts = [score_feedback(best, tried, metric), "The best model misses most here:", *worst]
        return "\n".join(filter(None, parts))

    return replace(
        subject, feedback=with_regret, feedback_key=fingerprint(reference.round(6).tolist())
    )


def _most_regret(predicted: Floats, reference: Floats, rates: Floats) -> list[int]:
    regret = cross_entropy(predicted, rates) - cross_entropy(reference, rates)
    return list(np.argsort(-regret, kind="stable"))


def _deviance_by_group(
    targets: Targets, layout: Layout, trials: Trials, model: Model, point: Mapping[str, float]
) -> Floats:
    predicted = _rates_at(model, point, layout, trials)
    losses = 2 * targets.weights * cross_entropy(predicted, targets.rates)
    return np.asarray(pd.Series(losses).groupby(targets.groups).sum())


def _misfits(
    table: pd.DataFrame, reference: Floats | None, n_shown: int, fit: Fit, _: FitSettings
) -> list[str]:
    """The features that its errors follow, and the problems that it misses most."""
    if not n_shown:
        return []
    predicted = predicted_rates(fit, table)
    rates = targets_in(table).rates
    features = pd.DataFrame([_differences(problem) for problem in problems_in(table)])
    features = features.loc[:, features.nunique() > 1]
    agreement = features.rank().corrwith(pd.Series(rates - predicted).rank()).dropna()
    lines = [
        f"People choose B {'more' if r > 0 else 'less'} often than the model expects, the higher "
        f"B's {name} is against A's (r = {r:.2f})."
        for name, r in agreement.sort_values(key=abs, ascending=False)[:_FEATURES_SHOWN].items()
    ]
    words = _narrate(table, digits=4)
    worst = _most_regret(predicted, rates if reference is None else reference, rates)[:n_shown]
    return lines + [f"{words[i]}; the model says {predicted[i]:.0%}." for i in worst]


def _differences(problem: Problem) -> pd.Series:
    sides = []
    for option in (problem.a, problem.b):
        amounts = np.array(option.outcomes)
        chances = np.array(option.probabilities)
        mean = amounts @ chances
        features = {
            "mean": mean,
            "standard deviation": np.sqrt((amounts - mean) ** 2 @ chances),
            "best outcome": amounts.max(),
            "worst outcome": amounts.min(),
            "chance of its best outcome": chances[amounts.argmax()],
            "chance of a loss": chances[amounts < 0].sum(),
            "number of outcomes": len(amounts),
            "ambiguity": option.ambiguous,
            "delay": option.delay * DAYS_IN[problem.unit],
        }
        sides.append(pd.Series(features, dtype=float))
    return sides[1] - sides[0]


def _narrate(table: pd.DataFrame, digits: int = 2) -> list[str]:
    lines = []
    for problem, rate in zip(problems_in(table), table["rate"], strict=True):
        sides = []
        for side, option in zip("AB", (problem.a, problem.b), strict=True):
            text = f"{side} pays {in_figures(np.array(option.outcomes))}"
            if option.ambiguous:
                text += " with hidden probabilities"
            elif len(option.outcomes) > 1:
                chances = np.round(option.probabilities, digits)
                for index in np.flatnonzero(chances == 0):
                    chances[index] = float(f"{option.probabilities[index]:.1g}")
                text += f" with probabilities {in_figures(chances)}"
            sides.append(
                text + f" in {option.delay * DAYS_IN[problem.unit]:g} days" * problem.delayed
            )
        lines.append(f"{', '.join(sides)}: {rate:.0%} chose B")
    return lines
