"""How likely each person's responses would be if they guessed."""

import numpy as np

from cogsmith.fits.population import Request, solve
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.models.guesser import random_source
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import CHOICES, TIMES, Floats


def log_chance(request: Request, cohort: Cohort) -> Floats:
    """Any option on offer, or any point of a scale, is as likely as another. A guess still takes
    time, so timed choices get the evidence of a diffusion or a race that favours no option."""
    layout = contract.as_predicted(request.model.source, request.layout)
    found = dict.fromkeys(cohort.ids, 0.0)
    for sitting in cohort.sittings:
        rows = sitting.trials.rows
        for choice in () if layout.timings else layout.choices:
            n_offered = rows[:, choice.mask].sum(axis=1).clip(1)
            found[sitting.person] -= rows[:, choice.scored] @ np.log(n_offered)
        for rating in layout.ratings:
            found[sitting.person] -= rows[:, rating.scored].sum() * np.log(rating.n_points)
    if not layout.timings:
        return np.array([*found.values()])
    guessing = Model("guessing", random_source(layout.only([CHOICES, TIMES])))
    scores = solve(Request(guessing, request.layout, request.settings), cohort).people
    assert scores
    return np.add([*found.values()], scores.log_evidence)
