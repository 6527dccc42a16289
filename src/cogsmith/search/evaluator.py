"""Scores candidates on the validation split: roughly by screening, or by a full fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cogsmith.console import progress
from cogsmith.executor import parallel_map
from cogsmith.fits.fit import fit
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import Plan, plan_for
from cogsmith.fits.result import Fit
from cogsmith.fits.screener import Screener
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.search.record import Candidate
from cogsmith.tasks.layout import Layout, Trials

Point = Mapping[str, float]


@dataclass(frozen=True)
class Evaluator:
    layout: Layout
    people: Sequence[Trials]
    metric: str
    settings: FitSettings

    @cached_property
    def _plan(self) -> Plan:
        return plan_for(self.metric, self.layout, self.people, self.settings)

    @cached_property
    def _plan_for_one_worker(self) -> Plan:
        """For candidates that are fitted side by side."""
        return replace(self._plan, fitting=self.settings.changed(workers=1))

    def screener(self, source: str, parameters: Sequence[str]) -> Screener:
        return Screener(source, parameters, self.layout, self.people, self.metric, self.settings)

    def fit(self, model: Model, near: Point | None = None, has_company: bool = True) -> Fit:
        """Raises ModelError. People are fitted just as `cogsmith fit` does, so that it gives the
        same score. Choice rates are one large fit, which goes on from `near`, a screened fit."""
        predicted = contract.as_predicted(model.source, self.layout).responses
        if predicted != self.layout.responses:
            raise ModelError(
                "contract",
                f"it predicts {contract.in_words(predicted)}, and must predict "
                f"{contract.in_words(self.layout.responses)}, as the template does",
            )
        plan = self._plan_for_one_worker if has_company else self._plan
        return fit(model, plan, near if self.layout.by_rate else None)

    def fitted(
        self, candidates: Sequence[Candidate], near: Sequence[Point | None] = ()
    ) -> list[Candidate]:
        """Each with its fit or its failure. Failures and duplicates pass through."""

        def one(index: int) -> Candidate:
            candidate = candidates[index]
            if candidate.failure or candidate.duplicate_of:
                return candidate
            model = Model(candidate.name, candidate.source)
            try:
                return replace(
                    candidate,
                    fit=self.fit(model, near[index] if near else None, len(candidates) > 1),
                )
            except ModelError as error:
                return replace(candidate, fit=None, failure=error.kind, error=error.reason)

        done = parallel_map(one, range(len(candidates)), self.settings.workers)
        return list(progress("fitting", done, len(candidates), unit="model", leave=False, delay=5))
