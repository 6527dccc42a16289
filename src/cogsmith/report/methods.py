"""The methods, in which every statement follows from what ran."""

from collections.abc import Sequence

from cogsmith import __version__
from cogsmith.checks.analysis import Checks
from cogsmith.checks.curves import BAND_LEVEL
from cogsmith.engine.bayes import prior
from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits
from cogsmith.report import references
from cogsmith.report.apa import signed
from cogsmith.report.response_notes import joined, response_methods
from cogsmith.responses.times import TIMES
from cogsmith.tasks.design import Term


def methods(plan: Plan, estimates: Fits) -> str:
    return " ".join(method_paragraphs(plan, estimates))


def method_paragraphs(plan: Plan, estimates: Fits, checks: Checks | None = None) -> list[str]:
    fits, has_population = estimates.models, plan.has_population
    software = f"We used cogsmith {__version__}, with random seed {plan.fitting.seed}."
    paragraphs = [
        (_fitting if has_population else _separately)(plan, fits) + response_methods(plan, fits[0]),
        _effects(plan),
        _sampling(fits),
        _scores(plan, fits) if has_population else [],
        [*(_checks(checks) if checks else []), software],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _model(fit: Fit) -> str:
    bounds = fit.bounds.items()
    ranges = [signed(f"{name} from {low:g} to {high:g}") for name, (low, high) in bounds]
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
        "Each parameter was rescaled to its range and logit-transformed, and participants' logits "
        "were drawn from a multivariate normal distribution. We allowed that some participants "
        f"answered at random, with a beta(1, {prior.ATTENTIVE_COUNT:g}) prior on their share.",
    ]
    if settings.mixture:
        sentences.append(
            "Each of the others followed one of the models, with a flat prior on their shares."
        )
    sentences += _fixed(plan)
    if settings.shared:
        sentences.append(f"All participants shared one value of {joined(settings.shared)}.")
    sentences.append(
        f"On the logit scale, population means had normal(0, {prior.MEAN_SCALE:g}) priors, SDs had "
        f"half-normal(0, {prior.SPREAD_SCALE:g}) priors, and correlations had an "
        f"LKJ({prior.LKJ_SHAPE:g}) prior {references.LKJ}."
    )
    return sentences


def _sampling(fits: Sequence[Fit]) -> list[str]:
    sentences = []
    if runs := [x.population.sampling for x in fits if x.population and x.population.sampling]:
        most = max(x["divergences"] for x in runs)
        divergent = f"no model had more than {most}" if most else "there were no"
        sentences += [
            f"We sampled the posterior in {runs[0]['chains']} chains, with the No-U-Turn sampler "
            f"{references.NUTS} as implemented in nutpie.",
            f"For every quantity that we report, R-hat {references.R_HAT} was at most "
            f"{max(x['r_hat'] for x in runs):.3f} and the effective sample size at least "
            f"{min(x['ess'] for x in runs):,.0f}; {divergent} divergent "
            f"transition{'s' * (most != 1)}.",
            f"Estimates are posterior means, with {LEVEL:.0%} credible intervals.",
        ]
    refused = [x for x in fits if x.refusal or (x.population and not x.population.converged)]
    if refused:
        sentences.append(f"The fit of {joined([x.model.name for x in refused])} did not converge.")
    return sentences


def _predictor(terms: Sequence[Term]) -> str:
    if len(terms) > 1:
        return f"the interaction of {joined([term.covariate for term in terms])}"
    [term] = terms
    coding = "standardised" if term.group is None else f"with {term.reference} as the reference"
    return f"{term.covariate} ({coding})"


def _effects(plan: Plan) -> list[str]:
    cohort = plan.cohort
    sentences = []
    columns = [x for x in cohort.design.columns if x.terms]
    for parameters in dict.fromkeys(x.parameters for x in columns):
        own = [x.terms for x in columns if x.parameters == parameters]
        predictors = dict.fromkeys(map(_predictor, own))
        whose = joined(parameters) if parameters else "each parameter"
        sentences.append(
            f"Within the same fit, the mean of {whose} depended on {joined([*predictors])}."
        )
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
        sentences.append(f"Participants had separate values in each {factor} ({joined(levels)}).")
    if cohort.factors:
        sentences.append(
            "Every within-participant factor and interaction had a random effect, with a flat "
            "prior on their shares of the variance. Reliability is the correlation of a "
            "parameter's logit between two levels of a factor."
        )
    if cohort.design.grouping:
        priors = [
            f"a mixture of scales {scale:.2g} (weight {weight:.2g}) and {prior.NARROW_RATIO:g}"
            if weight < 1
            else f"scale {scale:.2g}"
            for weight, scale in prior.wide_secants(cohort.design.groups).T
        ]
        sentences.append(
            "SDs could differ between groups and conditions; their log ratio had a hyperbolic "
            f"secant prior with {', or with '.join(dict.fromkeys(priors))}."
        )
    if columns:
        sentences.append(
            f"Each effect had a normal(0, {prior.EFFECT_SCALE:g}) prior on the logit scale, for "
            "one SD of its predictor."
        )
    if columns or cohort.slopes:
        sentences.append(
            f"We report effects with {EFFECT_LEVEL:.0%} credible intervals. Each p value is twice "
            "the posterior probability of the opposite sign, and was corrected for the number of "
            f"effects in its model {references.HOLM}."
        )
    if plan.wider:
        sentences.append(
            f"We repeated the fit with no exclusion on {plan.settings.sensitivity} "
            f"({len(plan.wider.ids)} participants)."
        )
    return sentences


def _scores(plan: Plan, fits: Sequence[Fit]) -> list[str]:
    largest = max(fit.values("evidence_error").max() for fit in fits)
    sentences = [
        "To score a model, we fitted a population with uncorrelated parameters by expectation-"
        f"maximisation {references.EM}, and averaged each participant's likelihood over it by "
        "importance sampling. This is their evidence; the Monte Carlo error of its logarithm was "
        f"at most {largest:.2f}.",
        "The evidence score is \N{MINUS SIGN}2 times the log evidence, plus the log of the number "
        "of responses for each population parameter, divided by the number of participants.",
        f"BIC {references.BIC} came from maximum-likelihood fits to each participant, with "
        f"{plan.fitting.starts} starts.",
    ]
    if len(fits) > 1:
        sentences.append(
            "We compared models by paired t tests and by random-effects model selection "
            f"{references.EXCEEDANCE}, with protected exceedance probabilities "
            f"{references.PROTECTED}."
        )
    if folds := plan.folds:
        sentences.append(
            f"To measure prediction, we used {len(folds)}-fold cross-validation over participants, "
            "and averaged each held-out participant's likelihood over the population that was "
            "fitted to the others."
        )
    if plan.blocks:
        sentences.append(
            f"We also held out block {joined(plan.blocks)}, and scored those choices given each "
            "person's other blocks."
        )
    if plan.settings.gru:
        sentences.append(
            "As a reference, a small GRU (a recurrent neural network) was trained and scored on "
            "the same choices."
        )
    return sentences


def _checks(checks: Checks) -> list[str]:
    curves = checks.curves
    sentences = []
    checked = dict.fromkeys([*curves.points["model"], *curves.quantiles.get("model", ())])
    if simulated := [x for x in checked if x not in curves.why_one_step]:
        sentences.append(
            f"For posterior predictive checks, we simulated {joined(simulated)} on each "
            f"participant's trials {curves.n_repeats} times, with parameters drawn from that "
            f"participant's posterior, and took {BAND_LEVEL:.0%} bands."
        )
    if curves.why_one_step:
        sentences.append(
            f"The predictive checks of {joined(list(curves.why_one_step))} are one step ahead: "
            "each response was predicted from the person's real earlier trials."
        )
    if checks.recovery and (n := checks.recovery.parameters["participant"].nunique()):
        sentences.append(
            f"To test recovery {references.RECOVERY}, we simulated {n} new participants from each "
            "fitted population on the real trials, and fitted every model to them in the same way."
        )
    return sentences
