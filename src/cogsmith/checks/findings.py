"""What an audit finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cogsmith.models.contract import Bounds
from cogsmith.tasks.layout import Floats

EXACT = 1e-6  # of a log-likelihood
SUM_TOLERANCE = 0.02  # room for an epsilon or clipping, in a sum of probabilities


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


@dataclass(frozen=True)
class Audit:
    findings: tuple[Finding, ...]  # the largest of each kind and column
    n_trials: int  # that were tested for look-ahead
    n_sums: int  # of those, the ones whose probabilities could be summed
    assumed: Bounds = field(default_factory=dict)  # ranges that were tried, where none were given
    error: str | None = None  # why it could not be audited, or not in full

    def coverage(self) -> str:
        text = (
            f"{self.n_trials} trials were tested for look-ahead, and {self.n_sums} for their sums."
        )
        if not self.n_sums and not self.findings:
            text += " The function fails on shortened data, so its sums are unchecked."
        if self.assumed:
            ranges = ", ".join(
                f"{x} from {low:g} to {high:g}" for x, (low, high) in self.assumed.items()
            )
            text += f" With no bounds given, it tried {ranges}; --bounds sets others."
        return text

    def __str__(self) -> str:
        if self.error:
            return "\n".join([*map(str, self.findings), f"Not audited: {self.error}"])
        return "\n".join([*map(str, self.findings or ["No findings."]), self.coverage()])


def largest(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    found = {(x.kind, x.column): x for x in sorted(findings, key=lambda x: x.size)}
    return tuple(found[key] for key in sorted(found))


def as_numbers(results: Sequence[float | str]) -> Floats:
    """NaN where a call failed."""
    return np.array([np.nan if isinstance(result, str) else result for result in results])
