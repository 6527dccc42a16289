"""Draws many studies from the batches' people, and counts how often each finds the truth.

An effect is tested by Rao's score, adjusted for the other parameters' effects and made as
cautious as the posterior. Where parameters are known exactly, that is the t test.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax, stdtrit

from cogsmith.engine.bayes.prior import EFFECT_SCALE, Shape
from cogsmith.fits.comparison import shared_wins
from cogsmith.fits.scores import SCORES
from cogsmith.planning.batches import Batch, Source
from cogsmith.planning.settings import FEWEST_PEOPLE, MOST_PEOPLE
from cogsmith.tasks.layout import Floats

N_STUDIES = 8000
LEVEL = 0.95  # of Monte Carlo intervals
# Fitted to the posteriors of simulated studies. `make bench ONLY=power_agreement` checks them.
_WIDENING, _TRADE_OFF = 1.7, 3
_SMALL_STUDY = 10  # people
_AT_ONCE = 1_000_000  # people, over all studies

Outcomes = Callable[[Sequence[Batch], int, np.random.Generator], Floats]  # of so many studies


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # by Monte Carlo
    n_batches: int

    def cells(self, name: str, lowest: float = 0) -> dict[str, float]:
        reach = stdtrit(self.n_batches - 1, (1 + LEVEL) / 2) * self.error
        low, high = np.clip([self.value - reach, self.value + reach], lowest, 1).tolist()
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}


def mean_of(values: Sequence[float] | Floats) -> Estimate:
    """Of one number from each batch."""
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return Estimate(float(np.mean(values)), float(error), len(values))


def _share(outcomes: Outcomes, batches: Sequence[Batch], n_people: int, n_studies: int) -> float:
    rng = np.random.default_rng(n_people)
    parts = np.array_split(np.arange(n_studies), 1 + n_studies * n_people // _AT_ONCE)
    return float(np.concatenate([outcomes(batches, len(x), rng) for x in parts]).mean())


def _chance(outcomes: Outcomes, batches: Sequence[Batch], n_people: int) -> Estimate:
    """Studies share their people, so its error is how far the batches disagree. Where they all
    agree, it is that of a count, with two more successes and failures."""
    value = _share(outcomes, batches, n_people, N_STUDIES)
    each = [_share(outcomes, [x], n_people, N_STUDIES // len(batches)) for x in batches]
    share = (value * N_STUDIES + 2) / (N_STUDIES + 4)
    error = np.sqrt(mean_of(each).error ** 2 + share * (1 - share) / N_STUDIES)
    return Estimate(value, float(error), len(batches))


def influences(batch: Batch, source: Source, n_people: int, name: str) -> tuple[Floats, float]:
    """What each person adds to the estimate of an effect on this parameter; and the factor by which
    the posterior's t falls short of theirs."""
    place = list(source.expected.normals).index(name)
    slopes = batch.slopes - batch.slopes.mean(axis=0)
    sd = 1 if source.design == "covariate" else 0.5  # of the design's column
    count = 2 * n_people if source.design == "between" else n_people
    information = slopes.T @ slopes / len(slopes) * count / (4 if source.design == "between" else 1)
    precision = information + np.eye(len(information)) * (sd / EFFECT_SCALE) ** 2
    own = np.linalg.inv(precision)[place]
    scores = slopes @ own
    by_priors = own @ information @ own / own[place]
    # The score takes the population as known. The posterior does not, and is wider: the more so
    # for few people, a noisy parameter, and one that trades off with others.
    noise = 1 - np.corrcoef(scores, batch.contrasts[:, place])[0, 1] ** 2
    trade_off = own[place] * precision[place, place] - 1
    widening = 1 + _WIDENING * noise * (1 + _TRADE_OFF * trade_off) / np.sqrt(count)
    return scores, float(np.sqrt(by_priors / widening))


def t_values(design: str, scores: Floats, others: Floats) -> tuple[Floats, int]:
    """A row is a study. `others` are the second group's scores, or the covariate."""
    n = scores.shape[1]
    if design == "within":
        return scores.mean(axis=1) / scores.std(axis=1, ddof=1) * np.sqrt(n), n - 1
    if design == "between":
        variances = scores.var(axis=1, ddof=1) + others.var(axis=1, ddof=1)
        return (scores.mean(axis=1) - others.mean(axis=1)) / np.sqrt(variances / n), 2 * n - 2
    first, second = (x - x.mean(axis=1, keepdims=True) for x in (scores, others))
    r = (first * second).mean(axis=1) / first.std(axis=1) / second.std(axis=1)
    return r * np.sqrt((n - 2) / (1 - r**2)), n - 2


def _detections(source: Source, name: str, n_people: int, alpha: float) -> Outcomes:
    """Everyone may join either group, as likely as their true parameters make it. So no chance
    difference between two simulated groups can pass for an effect."""

    def outcomes(batches: Sequence[Batch], count: int, rng: np.random.Generator) -> Floats:
        with np.errstate(all="ignore"):  # a parameter that changes nothing is never significant
            parts, factors = zip(
                *(influences(x, source, n_people, name) for x in batches), strict=True
            )
        scores = np.concatenate(parts)
        # All that someone's true values say of their predictor: its log likelihood has this slope.
        lean = np.concatenate([x.contrasts for x in batches]) @ source.shifts
        shape = (count, n_people)
        if source.design == "covariate":
            chosen = rng.integers(len(scores), size=shape)
            precision = 1 + source.shifts @ source.shifts
            drawn = [scores[chosen], rng.normal(lean[chosen] / precision, precision**-0.5)]
        else:
            chances = [expit(2 * side * lean) for side in (1, -1)]
            drawn = [rng.choice(scores, shape, p=x / x.sum()) for x in chances]
        with np.errstate(all="ignore"):
            t, freedom = t_values(source.design, *drawn)
        return np.asarray(np.mean(factors) * abs(t) > stdtrit(freedom, 1 - alpha / 2))

    return outcomes


def power(
    batches: Sequence[Batch], source: Source, name: str, n_people: int, alpha: float
) -> Estimate:
    return _chance(_detections(source, name, n_people, alpha), batches, n_people)


def people_needed(
    batches: Sequence[Batch], source: Source, name: str, alpha: float, wanted: float
) -> int | None:
    """None if it is more than a plan may have."""

    def is_enough(n: int) -> bool:
        return _share(_detections(source, name, n, alpha), batches, n, N_STUDIES) >= wanted

    low = high = FEWEST_PEOPLE
    while not is_enough(high):
        if high == MOST_PEOPLE:
            return None
        low, high = high, min(3 * high, MOST_PEOPLE)
    return bisect_left(range(high), True, low, key=is_enough)


def recovery(batch: Batch) -> Floats:
    """For each parameter, the correlation of true and fitted values."""
    n_rows = len(batch.true) * batch.true.shape[1]
    true, fitted = (x.reshape(n_rows, -1) for x in (batch.true, batch.fitted))
    products = ((true - true.mean(axis=0)) * (fitted - fitted.mean(axis=0))).mean(axis=0)
    scales = true.std(axis=0) * fitted.std(axis=0)
    return np.asarray(products / np.where(np.ptp(true, axis=0) * scales > 0, scales, np.nan))


def _wins(log_evidence: Floats, place: int) -> Floats:
    return shared_wins(-log_evidence)[:, place]


def identified_alone(batch: Batch, place: int) -> float:
    """The share of single people whose own model has the highest evidence."""
    return float(_wins(batch.log_evidence, place).mean())


def _evidence(
    batches: Sequence[Batch], sources: Sequence[Source], n_people: int, chosen: Floats
) -> Floats:
    """(studies, models), less the evidence score's charge for each population. `chosen` picks
    each study's people, by numbers from 0 to 1."""
    sizes = np.array([Shape(len(x.shifts), len(x.levels), 1, 0).n_fitted for x in sources])
    n_responses = n_people * np.mean([x.n_responses for x in batches])
    # Fitting a population to its own people gains half a unit for each of its numbers. A batch
    # has had that gain, and a study would have it too.
    gains = sizes / 2 * (1 - n_people / len(batches[0].true))
    charges = sizes / 2 * SCORES["evidence"].penalty(n_responses) - gains
    evidence = np.concatenate([x.log_evidence for x in batches])
    return np.asarray(evidence[(chosen * len(evidence)).astype(int)].sum(axis=1) - charges)


def _identifications(sources: Sequence[Source], place: int, n_people: int) -> Outcomes:
    def outcomes(batches: Sequence[Batch], count: int, rng: np.random.Generator) -> Floats:
        return _wins(_evidence(batches, sources, n_people, rng.random((count, n_people))), place)

    return outcomes


def identified(
    batches: Sequence[Batch], sources: Sequence[Source], place: int, n_people: int
) -> Estimate:
    """The share of studies in which the model that was simulated has the best evidence score."""
    return _chance(_identifications(sources, place, n_people), batches, n_people)


def identified_in(batch: Batch, sources: Sequence[Source], place: int, n_people: int) -> float:
    """The same in one batch."""
    return _share(_identifications(sources, place, n_people), [batch], n_people, N_STUDIES // 4)


def separation(batch: Batch, sources: Sequence[Source], place: int) -> float:
    """The chance that is given to the right model, which is smoother than a count of its wins. That
    of a small study needs every model to stand out, and that of one person goes on rising after."""
    chosen = np.random.default_rng(0).random((N_STUDIES // 4, _SMALL_STUDY))
    scores = (batch.log_evidence, _evidence([batch], sources, _SMALL_STUDY, chosen))
    return float(np.mean([softmax(x, axis=1)[:, place].mean() for x in scores]))
