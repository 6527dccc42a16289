"""How likely each person's responses would be if they guessed."""

import numpy as np

from cogsmith.fits.population import Request, solve
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.models.guesser import random_source
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats


def log_chance(request: Request, cohort: Cohort) -> Floats:
    """Any option on offer, or any point of a scale, is as likely as another. Responses that cannot
    be counted so, such as times, get the evidence of a model that guesses."""
    layout = contract.as_predicted(request.model.source, request.layout)
    steps = [*layout.choices, *layout.scales]
    # A model predicts all of a trial's choices or none, and likewise its scales.
    fitted = {x.verb for x in steps if x.log_chance(cohort.sittings[0].trials.rows) is None}
    found = dict.fromkeys(cohort.ids, 0.0)
    for sitting in cohort.sittings:
        for step in (step for step in steps if step.verb not in fitted):
            found[sitting.person] += step.log_chance(sitting.trials.rows) or 0
    if not fitted:
        return np.array([*found.values()])
    kinds = [kind for step in steps if step.verb in fitted for kind in step.kinds]
    guessing = Model("guessing", random_source(layout.only(kinds)))
    scores = solve(Request(guessing, request.layout, request.settings), cohort).people
    assert scores
    return np.add([*found.values()], scores.log_evidence)
