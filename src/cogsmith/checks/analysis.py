"""The predictive checks and the recovery of an analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cogsmith.checks.curves import CURVE_COLUMNS, Curves, predictive_curves
from cogsmith.checks.recovery import Recovery, recover_from
from cogsmith.errors import CogsmithError
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit
from cogsmith.storage import from_plain, to_plain

_TABLES = ("points", "quantiles")


@dataclass(frozen=True)
class Checks:
    curves: Curves
    recovery: Recovery | None
    why_no_recovery: str | None = None

    def to_json(self) -> dict[str, Any]:
        tables = {name: getattr(self.curves, name).to_dict("list") for name in _TABLES}
        record = vars(self.curves) | tables
        if not self.recovery:
            return {"curves": record, "why_no_recovery": self.why_no_recovery}
        return {"curves": record, "recovery": to_plain(self.recovery)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Checks":
        tables = {name: pd.DataFrame(values["curves"].get(name)) for name in _TABLES}
        curves = Curves(**values["curves"] | tables)
        recovery = from_plain(Recovery, values["recovery"]) if "recovery" in values else None
        return cls(curves, recovery, values.get("why_no_recovery"))


def check(plan: Plan, fits: Sequence[Fit]) -> Checks:
    cohort = plan.cohort
    if not fits:
        nothing = Curves(pd.DataFrame(columns=CURVE_COLUMNS), 0, {}, pd.DataFrame())
        return Checks(nothing, None, "No model has estimates.")
    curves = predictive_curves(plan.task, cohort, fits, plan.settings.conditions, plan.fitting.seed)
    if curves.why_one_step:
        return Checks(curves, None, next(iter(curves.why_one_step.values())))
    # A model that is there twice would take half of its own participants from itself.
    distinct = {fit.model.source: fit for fit in reversed(fits)}.values()
    sources = {
        x.model: x.population.typical if x.population else None for x in fits if x in distinct
    }
    sampled = [fit.model.name for fit in fits if fit.participants[0].intervals]
    count = min(plan.settings.recovery, len(cohort.ids))
    try:
        return Checks(curves, recover_from(plan, sources, count, "evidence", sampled))
    except CogsmithError as error:
        return Checks(curves, None, f"A model failed on simulated people: {error}")
