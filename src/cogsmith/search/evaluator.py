"""Scores candidates on the validation split: roughly by screening, or by a full fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cogsmith.console import progress
from cogsmith.executor import parallel_map
from cogsmith.fits.held_out import fit_for
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.fits.result import Fit, Metric
from cogsmith.fits.screener import Screener
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.search.record import Candidate
from cogsmith.storage import fingerprint, read_record, write_record
from cogsmith.tasks.layout import Layout, Trials

Point = Mapping[str, float]

_NOT_VERDICTS = ("timeout", "crash")  # the machine may be to blame, so they are tried again


@dataclass(frozen=True)
class Evaluator:
    layout: Layout
    people: Sequence[Trials]
    metric: Metric
    settings: FitSettings
    folder: Path  # keeps each fit, for a search that is resumed

    def screener(self, source: str, parameters: Sequence[str]) -> Screener:
        return Screener(source, parameters, self.layout, self.people, self.metric, self.settings)

    def fit(self, model: Model, near: Point | None = None) -> Fit:
        """Raises ModelError. People are fitted just as `cogsmith fit` does, so that it gives the
        same score. Choice rates are one large fit, which goes on from `near`, a screened fit."""
        path = self.folder / f"{fingerprint(model.source)}.json"
        if not path.exists():
            try:
                write_record(path, self._fit(model, near).to_json())
            except ModelError as error:
                if error.kind in _NOT_VERDICTS:
                    raise
                write_record(path, {"kind": error.kind, "reason": error.reason})
        if "reason" in (record := read_record(path)):
            raise ModelError(**record)
        return replace(Fit.from_json(record), model=model)

    def fitted(
        self, candidates: Sequence[Candidate], near: Sequence[Point | None] = ()
    ) -> list[Candidate]:
        """Each with its fit or its failure. Failures and duplicates pass through."""

        def one(index: int) -> Candidate:
            candidate = candidates[index]
            if candidate.failure or candidate.duplicate_of:
                return candidate
            try:
                fit = self.fit(
                    Model(candidate.name, candidate.source), near[index] if near else None
                )
            except ModelError as error:
                return replace(candidate, fit=None, failure=error.kind, error=error.reason)
            return replace(candidate, fit=fit)

        done = parallel_map(one, range(len(candidates)), self.settings.workers)
        return list(progress("fitting", done, len(candidates), unit="model", leave=False, delay=5))

    def _fit(self, model: Model, near: Point | None) -> Fit:
        predicted = contract.as_predicted(model.source, self.layout).responses
        if predicted != self.layout.responses:
            raise ModelError(
                "contract",
                f"it predicts {contract.in_words(predicted)}, and must predict "
                f"{contract.in_words(self.layout.responses)}, as the template does",
            )
        alone = self.settings.changed(workers=1)  # candidates are fitted side by side
        if near and self.layout.by_rate:
            return fit_model(model, self.layout, self.people, alone, near)
        return fit_for(self.metric, model, self.layout, self.people, alone)
