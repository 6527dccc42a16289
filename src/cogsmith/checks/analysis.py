"""The predictive checks and the recovery of an analysis."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cogsmith.checks.curves import CURVE_COLUMNS, Curves, predictive_curves
from cogsmith.checks.recovery import Recovery, recover_from
from cogsmith.errors import CogsmithError
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit


@dataclass(frozen=True)
class Checks:
    curves: Curves
    recovery: Recovery | None = None
    why_no_recovery: str | None = None


def check(plan: Plan, fits: Sequence[Fit]) -> Checks:
    cohort = plan.cohort
    if not fits:
        nothing = Curves(pd.DataFrame(columns=CURVE_COLUMNS), 0, {})
        return Checks(nothing, None, "No model has estimates.")
    curves = predictive_curves(plan.task, cohort, fits, plan.settings.conditions, plan.fitting.seed)
    if curves.why_one_step:
        return Checks(curves, None, next(iter(curves.why_one_step.values())))
    # A model that is there twice would take half of its own participants from itself.
    distinct: dict[str, Fit] = {}
    for fit in fits:
        distinct.setdefault(fit.model.source, fit)
    sources = {x.model: x.population.typical if x.population else None for x in distinct.values()}
    sampled = [fit.model.name for fit in fits if fit.participants[0].intervals]
    count = min(plan.settings.recovery, len(cohort.ids))
    try:
        return Checks(curves, recover_from(plan, sources, count, "evidence", sampled))
    except CogsmithError as error:
        return Checks(curves, None, f"A model failed on simulated people: {error}")
