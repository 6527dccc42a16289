"""Widens a bound that cuts the estimates short."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cogsmith.fits.population import Request, Solved, separate_fit, solve
from cogsmith.fits.result import AT_BOUND, Fit
from cogsmith.models import contract
from cogsmith.models.contract import Bounds, ModelError
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats

_NATURAL = (-1.0, 0.0, 1.0)  # bounds of rates, weights and signs. None is widened, or passed
_NEARLY_NATURAL = 0.01  # as a share of the range, as with (1e-6, 1)
_NEAR = 0.2  # as a share of the range
_SOME, _MANY = 0.1, 0.25  # of the people
_STRETCH = 3  # ranges that a widening adds
_MOST_WIDENINGS = 3
_TOO_OFTEN = f"it was widened {_MOST_WIDENINGS} times already"
_CLEAR_GAIN = 3.0  # in the summed log evidence: odds of twenty to one


def solve_within_room(request: Request, cohort: Cohort, others: Cohort | None = None) -> Solved:
    """One seed decides the bounds for all, or a close call would give two seeds two models."""
    deciding = replace(request, settings=request.settings.changed(seed=0))
    solved = _with_room(deciding, cohort, others)
    if request == deciding:
        return solved
    return solve(replace(request, model=solved.request.model), cohort, others)


def _with_room(request: Request, cohort: Cohort, others: Cohort | None) -> Solved:
    """A bound binds if people crowd it, and the evidence is clearly higher with it further out."""
    solved = solve(request, cohort, others)
    for number in range(_MOST_WIDENINGS + 1):
        request, shares = solved.request, solved.shares(cohort)
        if not (wider := _wider(request.bounds, shares, _NEAR, _SOME)):
            break
        try:
            attempt = solve(_freer(request, wider), cohort, others)
        except ModelError as error:
            if crowded := _wider(request.bounds, shares, _NEAR, _MANY):
                raise _refusal(request, crowded, f"it fails beyond it: {error}") from None
            break
        if _total(attempt) < _total(solved) + _CLEAR_GAIN:
            break
        if number == _MOST_WIDENINGS:
            raise _refusal(request, wider, _TOO_OFTEN)
        solved = attempt
    return solved


def fit_within_room(request: Request, cohort: Cohort, movable: Collection[str]) -> Fit:
    """For each person's own best fit. Noise alone puts some people on a bound, and then gains
    them under half a unit of log likelihood each, on average. So it binds if they gain twice that.
    """

    stated = request.bounds
    for _ in range(_MOST_WIDENINGS + 1):
        fit = separate_fit(request, cohort)
        fit = replace(fit, notes=(*fit.notes, *widenings(stated, request.bounds)))
        bounds = {name: ends for name, ends in request.bounds.items() if name in movable}
        points = np.array([[x.parameters[name] for name in bounds] for x in fit.participants])
        low, high = np.reshape([*bounds.values()], (-1, 2)).T
        shares = (points - low) / (high - low)
        if not (wider := _wider(bounds, shares, AT_BOUND, _MANY)):
            return fit
        is_at_bound = np.minimum(shares, 1 - shares)[:, np.isin([*bounds], [*wider])] < AT_BOUND
        held = np.flatnonzero(is_at_bound.any(axis=1)).tolist()
        try:
            attempt = separate_fit(
                _freer(request, wider), cohort.only([cohort.ids[x] for x in held])
            )
        except ModelError as error:
            raise _refusal(request, wider, f"it fails beyond it: {error}") from None
        if (fit.values("nll")[held] - attempt.values("nll")).sum() < len(held) + _CLEAR_GAIN:
            return fit
        request, narrower = _freer(request, wider), request
    raise _refusal(narrower, wider, _TOO_OFTEN)


def widenings(before: Mapping[str, Sequence[float]], now: Bounds) -> list[str]:
    return [
        f"people crowded a bound of {name}, so its range is now {now[name][0]:g} to "
        f"{now[name][1]:g}, in place of {low:g} to {high:g}"
        for name, (low, high) in before.items()
        if (low, high) != now[name]
    ]


def _freer(request: Request, wider: Bounds) -> Request:
    source = contract.with_bounds(request.model.source, wider)
    return replace(request, model=replace(request.model, source=source))


def holding(bounds: Bounds, points: Collection[Mapping[str, float]]) -> Bounds:
    """Widened to hold these points, unless they are natural."""
    wider = {}
    for name, (low, high) in bounds.items():
        values = [low, high, *(x[name] for x in points if np.isfinite(x.get(name, np.nan)))]
        wider[name] = (
            low if _is_natural(low, high - low) else min(values),
            high if _is_natural(high, high - low) else max(values),
        )
    return wider


def _is_natural(bound: float, span: float) -> bool:
    return bound in _NATURAL or abs(bound) < _NEARLY_NATURAL * span


def _total(solved: Solved) -> float:
    assert solved.people
    return sum(solved.people.log_evidence)


def _wider(bounds: Bounds, shares: Floats, near: float, crowd: float) -> Bounds:
    """For the parameters with a `crowd` of the people `near` a bound. Both are shares."""
    found = {}
    for index, (name, (low, high)) in enumerate(bounds.items()):
        ends = [low, high]
        for side, outwards in enumerate((-1, 1)):
            bound, span = ends[side], high - low
            if (
                not _is_natural(bound, span)
                and np.mean(abs(shares[:, index] - side) < near) >= crowd
            ):
                # A range within -1 and 1 stays so, and no range gains another sign.
                limits = _NATURAL if max(abs(low), abs(high)) <= 1 else (0.0,)
                steps = [x for limit in limits if (x := outwards * (limit - bound)) > 0]
                ends[side] = float(f"{bound + outwards * min([_STRETCH * span, *steps]):.6g}")
        if ends != [low, high]:
            found[name] = (ends[0], ends[1])
    return found


def _refusal(request: Request, wider: Bounds, reason: str) -> ModelError:
    name, (_, high) = next(iter(wider.items()))
    own_low, own_high = request.bounds[name]
    bound = own_high if high != own_high else own_low
    return ModelError(
        "bound",
        f"people crowd {name}'s bound of {bound:g}, which would shape every estimate, and "
        f"{reason}. Give it room with --bounds {name}=LOW,HIGH, or hold it with "
        f"--fix {name}={bound:g}",
    )
