"""A methods paragraph, in which every statement follows from what ran."""

from collections.abc import Sequence

from cogsmith import __version__
from cogsmith.analysis.checking import Checks
from cogsmith.analysis.estimating import Estimates, Plan
from cogsmith.bayes import prior
from cogsmith.bayes.em import LEVEL
from cogsmith.checks.curves import BAND_LEVEL
from cogsmith.inference.effects import EFFECT_LEVEL
from cogsmith.inference.fits import Fit
from cogsmith.models import contract
from cogsmith.tasks.layout import TIMES


def methods(plan: Plan, estimates: Estimates, checks: Checks) -> str:
    parts = [
        _fitting(plan, estimates.models),
        _responses(plan, estimates.models[0]),
        _effects(plan),
        _scores(plan),
        _checks(checks),
    ]
    sentences = [sentence for part in parts for sentence in part]
    return " ".join([*sentences, f"We used cogsmith {__version__}, with seed {plan.fitting.seed}."])


def _joined(items: Sequence[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def _model(fit: Fit) -> str:
    bounds = contract.bounds_of(fit.model.source).items()
    ranges = [f"{name} from {low:g} to {high:g}" for name, (low, high) in bounds]
    return f"{fit.model.name} ({', '.join(ranges) or 'no parameters'})"


def _fitting(plan: Plan, fits: Sequence[Fit]) -> list[str]:
    settings = plan.settings
    people = fits[0].participants
    made = _joined([kind for kind in fits[0].responses if kind != TIMES])
    sentences = [
        f"We fitted {_joined([_model(fit) for fit in fits])} to "
        f"{sum(person.n_choices for person in people):,} {made} of {len(people)} participants, "
        "by empirical Bayes.",
        "Each parameter was scaled to its range, and its logit was normal in the population, "
        "independently of the others.",
    ]
    if settings.fixed:
        values = [f"{name} at {value:g}" for name, value in settings.fixed.items()]
        sentences.append(f"We fixed {_joined(values)}.")
    if settings.shared:
        sentences.append(f"All participants shared one value of {_joined(settings.shared)}.")
    sentences += [
        f"The population had weak priors: normal with SD {prior.MEAN_SCALE:g} on its means, and "
        f"half-normal with scale {prior.SPREAD_SCALE:g} on its SDs. It was fitted by "
        "expectation-maximisation, with Laplace steps followed by importance sampling.",
        f"Estimates are posterior means with {LEVEL:.0%} intervals, which allow for the "
        "uncertainty of the population.",
    ]
    if failed := [x.model.name for x in fits if x.population and not x.population.converged]:
        sentences.append(f"The fit of {_joined(failed)} did not converge.")
    largest = max(fit.values("evidence_error").max() for fit in fits)
    sentences.append(
        "Each participant's evidence was integrated by importance sampling (largest Monte Carlo "
        f"error of a log evidence: {largest:.2f})."
    )
    return sentences


def _responses(plan: Plan, fit: Fit) -> list[str]:
    layout = plan.task.layout.only(fit.responses)
    sentences = []
    for choice in layout.choices:
        if not (timing := choice.timing):
            continue
        sentences.append(
            f"The likelihood of {choice.name} was the joint density of option and time, with unit "
            "noise and no variability between trials beyond the model's own."
        )
        limits = [f"from {timing.earliest:g} s"] if timing.earliest else []
        limits += [f"under {timing.deadline:g} s"] if timing.deadline else []
        if limits:
            sentences.append(
                f"Only times {_joined(limits)} were scored, and the density was truncated to them."
            )
        if timing.contaminants:
            sentences.append(
                f"A fixed {100 * timing.contaminants:g}% of responses were contaminants: guesses "
                f"at a uniform time from {timing.earliest:g} to {timing.longest:g} s."
            )
    for rating in layout.ratings:
        sentences.append(
            f"The likelihood of {rating.name} was the probability of the nearest of "
            f"{rating.n_points:,} points from {rating.low:g} to {rating.high:g}, whose ends took "
            "the distribution's tails."
        )
    return sentences


def _effects(plan: Plan) -> list[str]:
    cohort = plan.cohort
    sentences = []
    if cohort.terms:
        labels = "; ".join(term.label for term in cohort.terms)
        sentences.append(
            f"Covariates ({labels}) entered each parameter's mean together, within the same fit."
        )
    if cohort.by:
        sentences.append(
            f"Each {cohort.by} ({_joined(cohort.levels)}) had its own parameters, fitted jointly. "
            "Reliability is the correlation of a parameter's logit between them, under a uniform "
            "prior."
        )
    if sentences:
        df = max(1, len(cohort.ids) - cohort.design.shape[1])
        sentences.append(
            f"Effects have {EFFECT_LEVEL:.0%} intervals and two-sided Wald tests (t, {df} degrees "
            "of freedom) from the curvature of the evidence, with Holm's correction within a model."
        )
    if plan.wider:
        sentences.append(
            f"We repeated the fit with no exclusion on {plan.settings.sensitivity} "
            f"({len(plan.wider.ids)} participants)."
        )
    return sentences


def _scores(plan: Plan) -> list[str]:
    sentences = [
        "The evidence score is -2 log evidence plus the log of the number of choices for each "
        "parameter of the population, divided among the participants. BIC came from separate "
        f"maximum-likelihood fits with {plan.fitting.starts} starts."
    ]
    if folds := plan.folds:
        sentences.append(
            f"In {len(folds)}-fold cross-validation over participants, we integrated each held-out "
            "person's likelihood over the population that was fitted to the others."
        )
    if plan.blocks:
        sentences.append(
            f"We also held out block {_joined(plan.blocks)}, and scored those choices given each "
            "person's other blocks."
        )
    if plan.settings.gru:
        sentences.append("A small GRU was trained and scored on the same choices, as a reference.")
    return sentences


def _checks(checks: Checks) -> list[str]:
    curves = checks.curves
    sentences = []
    checked = dict.fromkeys([*curves.points["model"], *curves.quantiles.get("model", ())])
    if simulated := [x for x in checked if x not in curves.why_one_step]:
        sentences.append(
            f"For predictive checks, {_joined(simulated)} played each participant's trials "
            f"{curves.n_repeats} times with parameters drawn from that person's posterior, which "
            f"gave {BAND_LEVEL:.0%} bands."
        )
    if curves.why_one_step:
        sentences.append(
            f"The predictive checks of {_joined(list(curves.why_one_step))} are one step ahead: "
            "each response was predicted from the person's real earlier trials."
        )
    if checks.recovery and (n := checks.recovery.parameters["participant"].nunique()):
        sentences.append(
            f"For recovery, we simulated {n} participants from each fitted population, on the real "
            "trials, and fitted every model to them in the same way."
        )
    return sentences
