"""The audit's findings, and what changing one trial reveals of a likelihood function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from cogsmith.fits.likelihood import Likelihood
from cogsmith.tasks.layout import Field, Floats, Layout
from cogsmith.tasks.steps import leaves

EXACT = 1e-6  # of a log-likelihood
# Room for an epsilon or clipping, in a sum of probabilities and in one probability.
_SUM_TOLERANCE = 0.02
_SHIFT_TOLERANCE = 0.005


@dataclass(frozen=True)
class Finding:
    kind: str  # look-ahead, sum, offset, unscored, forced, no effect, random or not finite
    column: str  # or the parameter
    participant: str | None
    trial: int | None  # from 1, among the participant's trials that have every response
    size: float
    message: str

    def __str__(self) -> str:
        parts = {"participant": self.participant, "trial": self.trial}
        place = [f"{name} {value}" for name, value in parts.items() if value]
        return f"{', '.join([self.kind, *place])}: {self.message}."


def as_numbers(results: Sequence[float | str]) -> Floats:
    """NaN where a call failed."""
    return np.array([np.nan if isinstance(result, str) else result for result in results])


@dataclass(frozen=True)
class LastTrial:
    likelihood: Likelihood
    participant: str
    rows: Floats
    point: Floats

    @property
    def layout(self) -> Layout:
        return self.likelihood.task.layout

    def before(self) -> float:
        return float(as_numbers(self.likelihood.evaluate([(self.rows[:-1], self.point)]))[0])

    def distribution(self, place: int = 0, value: float | None = None) -> Floats:
        """The result for each available option of each choice, with one number changed."""
        last = self.rows[-1]
        options = [
            np.flatnonzero(last[choice.mask]) if last[choice.chosen] >= 0 else [last[choice.chosen]]
            for choice in self.layout.choices
        ]
        calls = []
        for chosen in product(*options):
            rows = self.rows.copy()
            rows[-1, [choice.chosen for choice in self.layout.choices]] = chosen
            if value is not None:
                rows[-1, place] = value
            calls.append((rows, self.point))
        return as_numbers(self.likelihood.evaluate(calls)).reshape([*map(len, options)])

    def mass(self, surprises: Floats) -> float:
        """The sum of the options' probabilities. Each of a forced choice's has probability one."""
        scored = self.rows[-1, [choice.scored for choice in self.layout.choices]] > 0
        with np.errstate(over="ignore"):
            return float(np.exp(-surprises).sum() / np.prod(np.array(surprises.shape)[~scored]))

    def total(self, surprises: Floats) -> Iterator[Finding]:
        spec = self.likelihood.task.spec
        choices = self.layout.choices
        column = ", ".join(spec.step(choice.name).source for choice in choices)
        last = self.rows[-1]
        is_forced = any(last[x.chosen] >= 0 and not last[x.scored] for x in choices)
        total = self.mass(surprises)
        if abs(total - 1) <= _SUM_TOLERANCE:
            return
        if not is_forced:
            message = (
                f"the probabilities of the options of {column} sum to {total:.3g}, not 1. Either "
                "they are not normalised, or earlier probabilities depend on this later choice"
            )
            yield self._finding("sum", column, abs(total - 1), message)
        else:
            message = f"a forced {column} is scored, at a probability of {total:.3g} on average"
            yield self._finding("forced", column, abs(total - 1), message)

    def look_ahead(self, nlls: Floats, everything: Floats) -> Iterator[Finding]:
        bound = {int(p) for column in self.likelihood.columns.values() for p in column.places.flat}
        choices = [choice.name for choice in self.layout.choices]
        for step in self.likelihood.task.spec.trial:
            field = self.layout.field(step.name)
            if not field.after or step.name in choices:
                continue
            for place, column in enumerate(leaves(step.source), field.offset):
                seen = np.unique(everything[:, place])
                others = seen[np.isfinite(seen) & (seen != self.rows[-1, place])]
                for value in {*others[:1], *others[-1:]} if place in bound else ():
                    yield from self._moved(field, column, nlls, self.distribution(place, value))

    def _moved(self, field: Field, column: str, nlls: Floats, changed: Floats) -> Iterator[Finding]:
        if np.isnan(changed).any() or not (np.isfinite(nlls) & np.isfinite(changed)).any():
            return
        choice = self.layout.choices[field.after - 1].name
        if later := tuple(range(field.after, nlls.ndim)):  # those choices may depend on it
            first, second = (softmax(-x).sum(axis=later) for x in (nlls, changed))
            size = np.abs(first - second).max()
            tolerance = _SHIFT_TOLERANCE
            effect = f"the probability of {choice}"
        else:
            finite = np.isfinite(nlls) & np.isfinite(changed)
            size = np.abs(nlls[finite] - changed[finite]).max()
            tolerance = EXACT
            effect = f"the log probability of {choice} or of earlier choices"
        if size > tolerance:
            message = (
                f"{column} is revealed after {choice}, yet changing it moves {effect} by {size:.3g}"
            )
            yield self._finding("look-ahead", column, size, message)

    def _finding(self, kind: str, column: str, size: float, message: str) -> Finding:
        return Finding(kind, column, self.participant, len(self.rows), float(size), message)
