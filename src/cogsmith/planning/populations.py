"""The people whom a study expects: each parameter's logit is normal, as in a population fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from cogsmith.console import say
from cogsmith.engine.bayes.prior import EVEN_SPREAD, share_of_range
from cogsmith.errors import CogsmithError
from cogsmith.fits.bounds import solve_within_room, widenings
from cogsmith.fits.cache import recalled
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Row
from cogsmith.models.contract import Bounds, Model, ModelError, bounds_of, failure_of
from cogsmith.tasks.layout import Floats

STATED, ASSUMED = "stated", "spread over its bounds"
_NODES = np.linspace(-6, 6, 241)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_FARTHEST, _WIDEST = 60.0, 8.0  # for the mean and the SD of a logit


@dataclass(frozen=True)
class Normal:
    """Of one parameter's logit."""

    mean: float
    sd: float
    origin: str


@dataclass(frozen=True)
class Expected:
    model: Model
    normals: Mapping[str, Normal]  # in the order of its parameters

    @cached_property
    def bounds(self) -> Bounds:
        return bounds_of(self.model.source)

    def values(self, standard: Floats) -> Floats:
        """On the parameters' own scales, from standard scores whose last axis is the parameters."""
        means, sds = np.reshape([(x.mean, x.sd) for x in self.normals.values()], (-1, 2)).T
        return self.from_shares(share_of_range(means + sds * standard))

    def from_shares(self, shares: Floats) -> Floats:
        low, high = np.reshape([*self.bounds.values()], (-1, 2)).T
        return np.asarray(low + (high - low) * shares)

    def moments(self, name: str, shift: float = 0) -> tuple[float, float]:
        """Its mean and SD on its own scale, if its logit is moved by so many SDs."""
        normal, (low, high) = self.normals[name], self.bounds[name]
        mean, sd = _moments(normal.mean + shift * normal.sd, normal.sd)
        return low + (high - low) * mean, (high - low) * sd * bool(normal.sd)

    def rows(self) -> list[Row]:
        return [
            {"model": self.model.name, "parameter": name}
            | dict(zip(("mean", "sd"), self.moments(name), strict=True))
            | {"source": normal.origin}
            for name, normal in self.normals.items()
        ]


def expected_of(
    model: Model, stated: Mapping[str, Sequence[float]], fitted: Mapping[str, Normal]
) -> Expected:
    """What is stated counts before what was fitted."""
    even = Normal(0, EVEN_SPREAD, ASSUMED)
    normals = {
        name: _stated(model, name, *stated[name]) if name in stated else fitted.get(name, even)
        for name in bounds_of(model.source)
    }
    return Expected(model, normals)


def normals_in(model: Model, typical: Row, origin: str) -> dict[str, Normal]:
    """From a fit's population, at its average person and over its levels."""
    if not (names := list(bounds_of(model.source))):
        return {}
    variances = np.diag(typical["covariance"]).reshape(len(names), -1).mean(axis=1)
    parts = zip(names, typical["coefficients"][0], np.sqrt(variances).tolist(), strict=True)
    return {name: Normal(mean, sd, origin) for name, mean, sd in parts}


def piloted(model: Model, pilot: Plan, origin: str) -> tuple[Model, dict[str, Normal]]:
    """The model has any bounds that the pilot's people widened."""

    def work() -> list[object]:
        solved = solve_within_room(pilot.request(model), pilot.cohort)
        return [solved.request.model.source, solved.typical(pilot.cohort)]

    try:
        source, typical = recalled(["pilot", model.source, pilot.key], work)
    except ModelError as error:
        raise failure_of(model, error) from None
    assert isinstance(source, str) and isinstance(typical, dict)
    for line in widenings(bounds_of(model.source), bounds_of(source)):
        say(f"  {model.name}: {line}.")
    widened = Model(model.name, source)
    return widened, normals_in(widened, typical, origin)


def _moments(mean: float, sd: float) -> tuple[float, float]:
    """Of the share of the range, from those of its logit."""
    shares = share_of_range(mean + sd * _NODES)
    first = float(_WEIGHTS @ shares)
    return first, float(np.sqrt(_WEIGHTS @ (shares - first) ** 2))


def _stated(model: Model, name: str, mean: float, sd: float) -> Normal:
    low, high = bounds_of(model.source)[name]
    bounds = f"its bounds in {model.name} ({low:g}, {high:g})"
    if not low <= mean <= high:
        raise CogsmithError(f"{name}={mean:g} is outside {bounds}. --bounds widens them.")
    share = float(np.clip((mean - low) / (high - low), 1e-5, 1 - 1e-5))

    def centre(spread: float) -> float:
        return float(brentq(lambda x: _moments(x, spread)[0] - share, -_FARTHEST, _FARTHEST))

    def sd_at(spread: float) -> float:
        return (high - low) * _moments(centre(spread), spread)[1]

    if sd >= sd_at(_WIDEST):
        raise CogsmithError(
            f"With a mean of {mean:g}, {name} cannot have an SD of {sd:g} within {bounds}. Give "
            f"one below {sd_at(_WIDEST):.2g}, or wider --bounds."
        )
    spread = float(brentq(lambda x: sd_at(x) - sd, 0, _WIDEST)) if sd > sd_at(0) else 0
    return Normal(centre(spread), spread, STATED)
