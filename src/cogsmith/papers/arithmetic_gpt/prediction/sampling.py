"""A theory of risky choice by a few imagined outcomes, after BEAST (Erev, Ert, Plonsky, Cohen &
Cohen 2017).

A person adds the options' difference in expected value to the mean of one to three imagined
draws, and to noise. A draw is fair, or treats all outcomes as equally likely, or takes the worst,
or sees only signs. BEAST is simulated. Here the sum is taken to be normal, which gives the rate in
closed form, and so the theory can be fitted anew in every fold.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from cogsmith.data.problems import Targets
from cogsmith.papers.arithmetic_gpt.theories import fit_rates
from cogsmith.tasks.layout import Floats

PARAMETERS = {  # start, lowest, highest
    "value_weight": (1, 0, 5),
    # The odds of each biased draw against a fair one.
    "equal_chances": (0.2, 0, 3),
    "worst_case": (0.2, 0, 3),
    "signs_only": (0.1, 0, 3),
    "noise": (0.3, 0.001, 5),
    "noise_growth": (0.5, 0, 1),  # with the range of the outcomes
    "noise_if_dominated": (0.5, 0.01, 2),
    "ambiguity_aversion": (0.15, 0, 1),
    "lapse": (0.1, 0, 1),
}


class Draws(NamedTuple):
    """What no parameter changes. The first two have a column for each way to draw."""

    means: Floats  # of B's outcome minus A's
    squares: Floats  # its mean square
    reach: Floats  # from the lowest outcome to the highest
    doubt: Floats  # what B may lose to its hidden probabilities, minus what A may
    is_dominated: Floats

    def as_columns(self) -> Floats:
        return np.column_stack(self)


def draws_from(columns: Floats) -> Draws:
    return Draws(columns[:, :4], columns[:, 4:8], *columns[:, 8:].T)


def predict_sampling(theory: Floats, draws: Draws) -> Floats:
    """`theory` is a typical range, and then the values of PARAMETERS."""
    scale, value_weight, *odds, noise, growth, if_dominated, aversion, lapse = theory
    shares = np.array([1, *odds]) / (1 + sum(odds))
    mean = draws.means @ shares
    variance = (draws.squares @ shares - mean**2).clip(0)
    lead = value_weight * draws.means[:, 0] + mean - aversion * (1 + value_weight) * draws.doubt
    sd = noise * scale * (draws.reach / scale) ** growth
    sd *= np.where(draws.is_dominated, if_dominated, 1)
    policy = sum(ndtr(lead / np.sqrt(variance / n + sd**2)) for n in (1, 2, 3)) / 3
    return np.asarray(policy + lapse * (0.5 - policy))


def fit_sampling(draws: Draws, targets: Targets) -> Floats:
    return fit_rates(
        lambda theory: predict_sampling(theory, draws), draws.reach.mean(), PARAMETERS, targets
    )
