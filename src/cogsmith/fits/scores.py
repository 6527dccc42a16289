"""The scores by which models are compared. All are on the scale of BIC: lower is better.

The command line imports this module for its help, so it loads no library.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from cogsmith.errors import CogsmithError

FEWEST_IN_POPULATION = 4  # people; with fewer, models are compared by BIC unless told otherwise


@dataclass(frozen=True)
class Score:
    title: str
    # The field of each participant's fit that it rests on: `nll`, at their own best point, or the
    # log probability of their responses under a population.
    rests_on: str
    penalty: Callable[[float], float] = math.log  # of one number, fitted to this many responses
    needs: str = ""  # in words, if a plain fit lacks it
    holds_out: str | None = None  # people or blocks
    counted_in: str = "n_choices"  # the field with the number of responses that it scores
    note: str = ""  # under a table of population fits that shows it

    @property
    def needs_population(self) -> bool:
        return self.rests_on != "nll"


SCORES = {
    "evidence": Score(
        "evidence score",
        "log_evidence",
        needs="a population fit",
        note="evidence is -2 log evidence for each person, with the population's own parameters "
        "charged once; mc_error is its Monte Carlo error. Lower is better.",
    ),
    "bic": Score(
        "BIC", "nll", note="bic and nll are of each person's own best fit, with nothing shared."
    ),
    "aic": Score("AIC", "nll", lambda _: 2),
    "new_person": Score(
        "new-person score",
        "log_new_person",
        needs="people to be held out",
        holds_out="people",
        note="p_new_person is exp(mean log p) of a choice by people who had no part in the fit. "
        "Higher is better. new_person_error is its Monte Carlo error.",
    ),
    "new_blocks": Score(
        "new-block score",
        "log_new_blocks",
        needs="blocks to be held out",
        holds_out="blocks",
        counted_in="n_in_new_blocks",
        note="p_new_blocks is exp(mean log p) of a choice in the held-out blocks, given the "
        "person's other blocks. new_blocks_error is its Monte Carlo error.",
    ),
}
HELD_OUT = [name for name, score in SCORES.items() if score.holds_out]
# Those that can rank models on any task. Not every task has blocks.
METRICS = [name for name, score in SCORES.items() if score.holds_out != "blocks"]


def checked_metric(name: str) -> str:
    if name not in METRICS:
        raise CogsmithError(f"There is no metric {name!r}, but {', '.join(METRICS)}.")
    return name


def in_sample(metric: str) -> str:
    """What stands in for a held-out score where nothing is held out."""
    return "evidence" if SCORES[metric].holds_out else metric
