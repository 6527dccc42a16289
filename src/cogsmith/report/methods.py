"""A methods paragraph, in which every statement follows from what ran."""

from collections.abc import Sequence

from cogsmith import __version__
from cogsmith.checks.analysis import Checks
from cogsmith.checks.curves import BAND_LEVEL
from cogsmith.engine.bayes import prior
from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits
from cogsmith.report.response_notes import joined, response_methods
from cogsmith.responses.times import TIMES


def methods(plan: Plan, estimates: Fits, checks: Checks | None = None) -> str:
    parts = [
        (_fitting if plan.has_population else _separately)(plan, estimates.models),
        response_methods(plan, estimates.models[0]),
        _effects(plan),
        _scores(plan) if plan.has_population else [],
        _checks(checks) if checks else [],
    ]
    sentences = [sentence for part in parts for sentence in part]
    return " ".join([*sentences, f"We used cogsmith {__version__}, with seed {plan.fitting.seed}."])


def _model(fit: Fit) -> str:
    bounds = fit.bounds.items()
    ranges = [f"{name} from {low:g} to {high:g}" for name, (low, high) in bounds]
    return f"{fit.model.name} ({', '.join(ranges) or 'no parameters'})"


def _what_was_fitted(plan: Plan, fits: Sequence[Fit]) -> str:
    people = fits[0].participants
    made = joined([kind for kind in fits[0].responses if kind != TIMES])
    data = f"{sum(person.n_choices for person in people):,} {made} of {len(people)} participants"
    if plan.layout.by_rate:
        data = f"the choice rates of {len(plan.people[0].rows):,} problems"
    return f"We fitted {joined([_model(fit) for fit in fits])} to {data}"


def _fixed(plan: Plan) -> list[str]:
    values = [f"{name} at {value:g}" for name, value in plan.settings.fixed.items()]
    return [f"We fixed {joined(values)}."] if values else []


def _separately(plan: Plan, fits: Sequence[Fit]) -> list[str]:
    whose = "all problems" if plan.layout.by_rate else "each participant"
    return [
        f"{_what_was_fitted(plan, fits)}, by maximum likelihood, with one set of parameters for "
        f"{whose}.",
        f"The optimiser had {plan.fitting.starts} starting points, in a Latin hypercube.",
        *_fixed(plan),
    ]


def _fitting(plan: Plan, fits: Sequence[Fit]) -> list[str]:
    settings = plan.settings
    sentences = [
        f"{_what_was_fitted(plan, fits)}, in a hierarchical Bayesian model.",
        "Each parameter was scaled to its range, and the logits were multivariate normal in the "
        "population. Each participant might instead answer at chance, with a beta(1, "
        f"{prior.ATTENTIVE_COUNT:g}) prior on the share who do.",
    ]
    if settings.mixture:
        sentences.append("Each followed one of the models, with a flat prior on their shares.")
    sentences += _fixed(plan)
    if settings.shared:
        sentences.append(f"All participants shared one value of {joined(settings.shared)}.")
    sentences.append(
        f"Priors were normal with SD {prior.MEAN_SCALE:g} on means and {prior.EFFECT_SCALE:g} on "
        f"effects (for one SD of the predictor), half-normal with scale {prior.SPREAD_SCALE:g} on "
        f"SDs, and LKJ({prior.LKJ_SHAPE:g}) on correlations."
    )
    if runs := [x.population.sampling for x in fits if x.population and x.population.sampling]:
        sentences += [
            f"We sampled the posterior with nutpie's No-U-Turn sampler, in {runs[0]['chains']} "
            "chains. For everything reported, R-hat was at most "
            f"{max(x['r_hat'] for x in runs):.3f} and the effective sample size at least "
            f"{min(x['ess'] for x in runs):.0f}. A model had at most "
            f"{max(x['divergences'] for x in runs)} divergences.",
            f"Estimates are posterior means with {LEVEL:.0%} intervals.",
        ]
    refused = [x for x in fits if x.refusal or (x.population and not x.population.converged)]
    if refused:
        sentences.append(f"The fit of {joined([x.model.name for x in refused])} did not converge.")
    largest = max(fit.values("evidence_error").max() for fit in fits)
    sentences.append(
        "To compare models, we fitted a population of independent parameters by expectation-"
        "maximisation, and integrated each participant's evidence under it by importance sampling "
        f"(largest Monte Carlo error of a log evidence: {largest:.2f})."
    )
    return sentences


def _effects(plan: Plan) -> list[str]:
    cohort = plan.cohort
    sentences = []
    columns = [x for x in cohort.design.columns if x.terms]
    for parameters in dict.fromkeys(x.parameters for x in columns):
        labels = "; ".join(x.label for x in columns if x.parameters == parameters)
        whose = joined(parameters) if parameters else "each parameter"
        sentences.append(f"The mean of {whose} depended on these, within the same fit: {labels}.")
    for slope in cohort.slopes:
        sentences.append(
            f"From trial to trial, {slope.parameter} followed {slope.label}, with a slope for each "
            f"person ({slope.name})."
        )
    if cohort.slopes:
        sentences.append(
            "Such a slope was on the logit of a parameter within 0 and 1, on the log of any other "
            "that is never negative, and otherwise on the parameter itself."
        )
    for factor, levels in cohort.factors.items():
        sentences.append(f"Each {factor} ({joined(levels)}) had its own parameters.")
    if cohort.factors:
        sentences.append(
            "People had random effects for each factor and interaction within them, with a flat "
            "prior on their shares of the variance. Reliability is the correlation of a "
            "parameter's logit between two levels."
        )
    if cohort.design.grouping:
        priors = [
            f"scale {scale:.2g}"
            + (f" (weight {weight:.2g}) or else {prior.NARROW_RATIO:g}" if weight < 1 else "")
            for weight, scale in prior.wide_secants(cohort.design.groups).T
        ]
        sentences.append(
            "SDs could differ between groups and levels. The prior of a log ratio was hyperbolic "
            "secant, and wider for groups of unequal size: with "
            f"{'; with '.join(dict.fromkeys(priors))}."
        )
    if columns or cohort.slopes:
        sentences.append(
            f"Effects have {EFFECT_LEVEL:.0%} intervals, and p is twice the posterior probability "
            "of the other sign, with Holm's correction within a model."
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
            f"We also held out block {joined(plan.blocks)}, and scored those choices given each "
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
            f"For predictive checks, {joined(simulated)} played each participant's trials "
            f"{curves.n_repeats} times with parameters drawn from that person's posterior, which "
            f"gave {BAND_LEVEL:.0%} bands."
        )
    if curves.why_one_step:
        sentences.append(
            f"The predictive checks of {joined(list(curves.why_one_step))} are one step ahead: "
            "each response was predicted from the person's real earlier trials."
        )
    if checks.recovery and (n := checks.recovery.parameters["participant"].nunique()):
        sentences.append(
            f"For recovery, we simulated {n} participants from each fitted population, on the real "
            "trials, and fitted every model to them in the same way."
        )
    return sentences
