"""The job that roughly fits many variants of one compiled model, each from its parent's fit.

A variant holds some parameters, ties others, and may fit some once for everyone. Fitted values
travel as shares of their range: a row for each person, with the shared ones last.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cogsmith.engine import optimiser
from cogsmith.engine.bayes import laplace
from cogsmith.engine.bayes.prior import share_of_range
from cogsmith.engine.bayes.quadratics import Quadratic, quick_evidence
from cogsmith.engine.optimiser import EDGE
from cogsmith.engine.recording import Recorder, recording_program
from cogsmith.responses.choices import CHOICES
from cogsmith.tasks.layout import Floats, Layout, Trials

_TOLERANCE = 0.002  # of an NLL
_INSIDE = 0.01  # how far from a bound a logit starts, as a share of the range
_MOST_POOLED = 24  # people, to whom a shared parameter is fitted
_DIFFERENCE = 1e-7

# For choice rates:
_LONGEST_STEP = 0.25
_SETTLED = 0.02  # a gain in NLL
_MOST_STEPS = 40
_MOST_TRIES = 8


class _Failed(Exception):
    """The variant broke a rule, or gave NaN."""


@dataclass(frozen=True)
class _Variant:
    people: Sequence[Recorder]
    low: Floats  # of each of the model's parameters
    span: Floats
    moved_by: Any  # the column that moves each
    n_varying: int
    records: str  # in each trial: its "policies", its "score" so far, or nothing of use

    def points(self, shares: Floats) -> Floats:
        return self.low + self.span * shares[:, self.moved_by]

    def nll(self, person: int, shares: Floats) -> Floats:
        values, n_failed = self.people[person].evaluator.values_at(self.points(shares))
        if n_failed:
            raise _Failed
        return values

    def record(self, person: int, shares: Floats) -> tuple[Floats, Floats]:
        nlls, kept = self.people[person].record(self.points(shares))
        if np.isnan(nlls).any():
            raise _Failed
        return nlls, kept

    def descend(self, person: int, starts: Floats) -> tuple[Floats, float]:
        """The best that the varying columns reach. The shared ones stay as in the first start."""
        is_shared = self.moved_by >= self.n_varying
        low = self.low + self.span * is_shared * starts[0, self.moved_by]
        wiring = np.array([low, self.span * ~is_shared, self.moved_by * ~is_shared])
        points = starts[:, : self.n_varying].copy()
        values = np.zeros(len(points))
        self.people[person].evaluator.descend(points, values, 0, wiring, _TOLERANCE)
        if np.isnan(values).any():
            raise _Failed
        return np.append(points[values.argmin()], starts[0, self.n_varying :]), values.min()

    def with_best_shared(self, shares: Floats) -> Floats:
        shares = shares.copy()
        pooled = range(0, len(shares), 1 + (len(shares) - 1) // _MOST_POOLED)

        def total(point: Floats) -> float:
            shares[:, self.n_varying :] = point
            return sum(float(self.nll(person, shares[person, None])[0]) for person in pooled)

        point = shares[0, self.n_varying :].copy()
        optimiser.descend_all(total, point, np.zeros(1), 0, len(point), 10 * _TOLERANCE)
        shares[:, self.n_varying :] = point
        return shares


def screening_job(job: dict[str, Any]) -> dict[str, Any]:
    program = recording_program(job["source"], Layout.from_json(job["layout"]))
    layout = program.layout
    trials = [Trials.from_json(person) for person in job["people"]]
    fit = partial(_in_turns, _by_evidence if job["by_evidence"] else _by_likelihood)
    if layout.by_rate:
        # As if one person chose B each time, a problem's likelihood is its predicted rate.
        slots = [layout.choices[0].chosen, layout.choices[0].scored]
        fit = partial(_by_rates, *trials[0].rows[:, slots].T)
        trials[0].rows[:, slots] = 1
    records, width = "", 0
    if job["has_records"] and layout.responses == (CHOICES,):
        records, width = "policies", sum(choice.n_options for choice in layout.choices)
    elif job["has_records"] and not layout.timings:  # a delay's information is not its variance
        records, width = "score", 1
    most = 1 + max(asked["n_varying"] for asked in job["variants"])
    people = [Recorder(program, person, width, most * job["by_evidence"]) for person in trials]
    results: list[dict[str, Any] | None] = []
    for asked in job["variants"]:
        low, span, moved_by = np.array(asked["wiring"], float).reshape(3, -1)
        variant = _Variant(people, low, span, moved_by.astype(int), asked["n_varying"], records)
        try:
            losses, shares = fit(variant, np.array(asked["starts"], float))
            results.append({"losses": losses.tolist(), "shares": shares.tolist()})
        except (_Failed, np.linalg.LinAlgError):
            results.append(None)
    return {"variants": results}


def _in_turns(fit: Any, variant: _Variant, starts: Floats) -> tuple[Floats, Floats]:
    """`starts` is (people, starts, columns). Each person's and the shared values take turns."""
    has_shared = starts.shape[2] > variant.n_varying
    if variant.n_varying:
        losses, shares = fit(variant, starts)
        if not has_shared:
            return losses, shares
        return fit(variant, variant.with_best_shared(shares)[:, None])
    shares = variant.with_best_shared(starts[:, 0]) if has_shared else starts[:, 0]
    padded = np.column_stack([shares, np.zeros(len(shares))])  # held parameters name column 0
    return np.array([variant.nll(i, row[None])[0] for i, row in enumerate(padded)]), shares


def _by_rates(
    rates: Floats, counts: Floats, variant: _Variant, starts: Floats
) -> tuple[Floats, Floats]:
    def predict(shares: Floats) -> Floats:
        point = variant.low + variant.span * np.append(shares, 0)[variant.moved_by]
        if np.isnan(losses := variant.people[0].evaluator.block_values(point)).any():
            raise _Failed
        return np.exp(-losses)

    fits = [_fit_rates(predict, rates, counts, start) for start in starts[0]]
    shares, nll = min(fits, key=lambda fit: fit[1])
    return np.array([nll]), shares[None]


def _fit_rates(
    predict: Callable[[Floats], Floats], rates: Floats, counts: Floats, start: Floats
) -> tuple[Floats, float]:
    """By damped Fisher scoring, which needs a quarter of BFGS's evaluations. `predict` gives every
    problem's rate at a point in the unit cube. Returns the best point, and its NLL."""

    def predicted(point: Floats) -> tuple[Floats, float]:
        p = np.clip(predict(point), 1e-12, 1 - 1e-12)
        return p, float(-counts @ (rates * np.log(p) + (1 - rates) * np.log1p(-p)))

    point = start
    p, nll = predicted(point)
    damping = 1e-3
    for _ in range(_MOST_STEPS if len(point) else 0):
        nudges = np.diag(np.where(point < 0.5, _DIFFERENCE, -_DIFFERENCE))
        slopes = np.array([(predicted(point + x)[0] - p) / x.sum() for x in nudges])
        weighted = slopes * counts / (p * (1 - p))
        gradient = weighted @ (p - rates)
        is_free = np.where(gradient > 0, point > 2 * EDGE, point < 1 - 2 * EDGE)
        information = (weighted @ slopes.T)[np.ix_(is_free, is_free)]
        before = nll
        for _try in range(_MOST_TRIES):
            step = np.zeros(len(point))
            damped = information + damping * np.diag(np.diag(information) + 1)
            step[is_free] = np.linalg.solve(damped, gradient[is_free])
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            moved = np.clip(point - step, EDGE, 1 - EDGE)
            if (found := predicted(moved))[1] < nll:
                point = moved
                p, nll = found
                damping /= 5
                break
            damping = max(10 * damping, 1e-3)
        if before - nll < _SETTLED:
            break
    return point, nll


def _by_likelihood(variant: _Variant, starts: Floats) -> tuple[Floats, Floats]:
    fits = [variant.descend(person, rows) for person, rows in enumerate(starts)]
    return np.array([nll for _, nll in fits]), np.array([shares for shares, _ in fits])


def _by_evidence(variant: _Variant, starts: Floats) -> tuple[Floats, Floats]:
    shared = starts[0, 0, variant.n_varying :]

    def shares_at(logits: Floats) -> Floats:
        if not len(shared):
            return share_of_range(logits)
        return np.column_stack([share_of_range(logits), np.tile(shared, (len(logits), 1))])

    def height(person: int, logits: Floats) -> float:
        return -float(variant.nll(person, shares_at(logits[None]))[0])

    def by_differences(person: int, logits: Floats) -> Quadratic:
        size = len(logits)
        heights = -variant.nll(person, shares_at(logits + laplace.stencil(size)))
        slopes, hessians = laplace.derivatives(heights[None], size)
        return heights[0], slopes[0], laplace.at_least(-hessians[0], 0)

    steps = _DIFFERENCE * np.eye(1 + variant.n_varying, variant.n_varying, -1)

    def by_fisher(person: int, logits: Floats) -> Quadratic:
        """It takes a run for each parameter, where the Hessian takes one for each pair."""
        nlls, policies = variant.record(person, shares_at(logits + steps))
        policies = policies.reshape(len(steps), -1)
        changes = policies[1:] - policies[0]
        changes *= variant.people[person].is_scored / np.sqrt(policies[0] + 1e-12) / _DIFFERENCE
        return -nlls[0], (nlls[0] - nlls[1:]) / _DIFFERENCE, changes @ changes.T

    def by_trials(person: int, logits: Floats) -> Quadratic:
        """Likewise, from how the slopes of single trials vary."""
        nlls, so_far = variant.record(person, shares_at(logits + steps))
        slopes = np.diff(so_far[1:, :, 0] - so_far[0, :, 0], prepend=0) / _DIFFERENCE
        return -nlls[0], slopes.sum(axis=1), slopes @ slopes.T

    inside = np.clip(starts[:, 0, : variant.n_varying], _INSIDE, 1 - _INSIDE)
    expand = {"policies": by_fisher, "score": by_trials, "": by_differences}[variant.records]
    logits = np.log(inside / (1 - inside))
    log_evidence, modes = quick_evidence(
        height, expand, logits, not variant.records, variant.records == "score"
    )
    return -log_evidence, shares_at(modes)
