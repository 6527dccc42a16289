"""The audit of a likelihood function for a task whose one response is on a scale.

Trying every point of the scale in a last trial gives that trial's whole distribution.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cogsmith.checks.findings import EXACT, SUM_TOLERANCE, Audit, Finding, as_numbers, largest
from cogsmith.checks.whole_data import on_whole_data, point_of, some_people
from cogsmith.fits.likelihood import Likelihood
from cogsmith.responses.angles import Angle
from cogsmith.responses.scales import Scale
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.steps import leaves

_TRIALS, _EARLY = 3, 30  # for each person, so many are tried among so many of their first
_MOST_POINTS = 1500  # of a scale that is summed
_BEYOND = 6  # times the highest count, up to which a scale without a top is summed


def audit_of_answers(likelihood: Likelihood, people: Sequence[Trials], seed: int) -> Audit:
    rng = np.random.default_rng(seed)
    [scale] = likelihood.task.layout.scales
    chosen = some_people(people, rng)
    findings = list(on_whole_data(likelihood, chosen, rng))
    everything = np.concatenate([person.rows for person in people])
    n_trials = n_sums = 0
    for person in [] if any(x.kind == "random" for x in findings) else chosen:
        rows = likelihood.rows_of(person)[:_EARLY]
        for trial in rng.permutation(np.flatnonzero(rows[1:, scale.scored]) + 1)[:_TRIALS]:
            point = point_of(likelihood, rng.uniform(0.1, 0.9, len(likelihood.bounds)))
            shortened = rows[: trial + 1]
            found = list(_look_ahead(likelihood, scale, shortened, point, everything))
            n_trials += 1
            if (totals := _totals(likelihood, scale, shortened, point)) is not None:
                n_sums += 1
                found += _wrong_sum(scale, totals)
            findings += [
                Finding(kind, column, person.id, int(trial) + 1, size, message)
                for kind, column, size, message in found
            ]
    return Audit(largest(findings), n_trials, n_sums)


def _with_last(rows: Floats, place: int, value: float) -> Floats:
    changed = rows.copy()
    changed[-1, place] = value
    return changed


def _totals(likelihood: Likelihood, scale: Scale, rows: Floats, point: Floats) -> Floats | None:
    """The sum over the scale, if it gives probabilities, or densities in some unit. None where
    that cannot be told: an answer at a limit stands for many."""
    count = min(scale.n_points, _BEYOND * scale.n_guessed)
    if count > _MOST_POINTS or scale.has_limit:
        return None
    answers = scale.low + scale.step * np.arange(count)
    tables = [rows[:-1], *(_with_last(rows, scale.offset, x) for x in answers)]
    before, *results = as_numbers(likelihood.evaluate([(x, point) for x in tables]))
    if not np.isfinite(before) or np.isnan(results).any():
        return None
    widths = [1, scale.step, *([math.tau / count] if isinstance(scale, Angle) else [])]
    with np.errstate(over="ignore"):
        return np.multiply(np.exp(before - np.array(results)).sum(), widths)


def _wrong_sum(scale: Scale, totals: Floats) -> Iterator[tuple[str, str, float, str]]:
    total = totals[np.abs(np.log(totals.clip(1e-300))).argmin()]
    if abs(total - 1) > SUM_TOLERANCE:
        message = (
            f"the probabilities of the points of {scale.name} sum to {total:.3g}, not 1. Either "
            "they are not normalised, or some of the distribution lies off the scale"
        )
        yield "sum", scale.name, abs(total - 1), message


def _look_ahead(
    likelihood: Likelihood, scale: Scale, rows: Floats, point: Floats, everything: Floats
) -> Iterator[tuple[str, str, float, str]]:
    task = likelihood.task
    for step in task.spec.trial[task.spec.first_response + 1 :]:
        for place, column in enumerate(leaves(step.source), task.layout.field(step.name).offset):
            seen = np.unique(everything[np.isfinite(everything[:, place]), place])
            tables = [rows, *(_with_last(rows, place, x) for x in [*seen[:1], *seen[-1:]])]
            real, *changed = as_numbers(likelihood.evaluate([(x, point) for x in tables]))
            if (size := np.nanmax([0, *np.abs(np.array(changed) - real)])) > EXACT:
                message = (
                    f"{column} is revealed after {scale.name}, yet changing it moves the log "
                    f"probability of {scale.name} by {size:.3g}"
                )
                yield "look-ahead", column, float(size), message
