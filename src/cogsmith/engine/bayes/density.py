"""The whole posterior's log density and gradient, put together from the kernels.

A position holds the populations' numbers, scaled to about unit variance, and then each model's
standard numbers for each person.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cogsmith.engine.bayes import placement, spread
from cogsmith.engine.bayes.placement import N_LANES, in_lanes, places_in_lanes
from cogsmith.engine.bayes.prior import Floats, by_logit, coefficient_scales, wide_secants
from cogsmith.engine.bayes.sites import Sites, Slopes, fit_sites, loosened

Bind = Callable[..., Callable[[], None]]  # a kernel and its arrays, as `functools.partial` takes

_USUAL_SD = 0.25  # of a population's number; the sampler learns the rest
_LEAST_NOISE = 0.01  # as a share of the variance between people
_LEAST_SD = 0.03  # of a logit, while sites are fitted: a shared parameter needs one too


class Parts(NamedTuple):
    coefficients: Floats  # (columns of the design, parameters), for the means of the logits
    ratios: Floats  # (columns of the groups, parameters), for the logarithms of their SDs
    spreads: Floats  # these three are as `spread.build_root` reads them
    shares: Floats
    angles: Floats


@dataclass(frozen=True)
class Hierarchy:
    """One model's population as the sampler sees it: unbounded numbers, in five parts."""

    factors: list[int]  # the number of levels of each, within people
    is_fitted: list[list[bool]]  # for each coefficient; the others are zero
    n_groups: int  # columns
    varying: list[int]  # the parameters that differ between people
    softness: list[float]  # for each of those, about half its SD

    @property
    def n_levels(self) -> int:
        return len(self.strata)

    @property
    def n_logits(self) -> int:
        """Of one person: the first parameter at each level, then the second, and so on."""
        return len(self.is_fitted[0]) * self.n_levels

    @property
    def n_standard(self) -> int:
        """A person's own degrees of freedom."""
        return len(self.varying) * self.n_levels

    @cached_property
    def strata(self) -> Floats:
        """Of each contrast: in binary, the factors that it compares."""
        digits = product(*([0] + [1] * (n_levels - 1) for n_levels in self.factors))
        return np.array([int("".join(map(str, x)) or "0", 2) for x in digits], float)

    @cached_property
    def contrasts(self) -> Floats:
        """(levels, contrasts). Within a stratum, each level's squares add up to one."""
        return reduce(np.kron, map(_contrasts, self.factors), np.ones((1, 1)))

    @cached_property
    def _free(self) -> Parts:
        n_varying, n_strata = len(self.varying), 2 ** len(self.factors)
        varies = np.isin(range(len(self.is_fitted[0])), self.varying)
        return Parts(
            np.array(self.is_fitted),
            np.tile(varies, (self.n_groups, 1)),
            np.ones(n_varying, bool),
            np.tile(np.arange(n_strata) > 0, (n_varying, 1)),
            np.tile(np.tri(n_varying, k=-1, dtype=bool), (min(2, n_strata), 1, 1)),
        )

    @cached_property
    def is_free(self) -> Floats:
        """For each number in the vector. The others stay at zero."""
        return np.concatenate([part.ravel() for part in self._free])

    def parts(self, vectors: Floats) -> Parts:
        """Views of a vector, or of the vectors along the last axis."""
        pieces = np.split(vectors, np.cumsum([part.size for part in self._free])[:-1], axis=-1)
        shapes: list[Any] = [(*vectors.shape[:-1], *part.shape) for part in self._free]
        return Parts(*map(np.reshape, pieces, shapes))


def _contrasts(n_levels: int) -> Floats:
    others = np.linalg.qr(np.ones((n_levels, 1)), mode="complete")[0][:, 1:]
    return np.column_stack([np.ones(n_levels), others * np.sqrt(n_levels / (n_levels - 1))])


@dataclass(frozen=True)
class Start:
    """Roughly where one model's posterior lies."""

    hierarchy: Hierarchy
    design: Floats  # (people, levels, columns)
    groups: Floats  # the same, for the columns on which SDs depend
    vector: Floats
    points: Floats  # (people, logits)
    belonging: Floats  # each person's chance of following this model
    is_slow: Floats  # for each logit, whether its parameter's population has mixed slowly


class Member:
    """One model's arrays, which the kernels fill at each step."""

    def __init__(
        self, start: Start, slopes: Slopes, bind: Bind, total: Floats, rng: np.random.Generator
    ) -> None:
        self.start, hierarchy = start, start.hierarchy
        n_people, n_logits, size = len(start.design), hierarchy.n_logits, hierarchy.n_standard
        self.slopes = _remembering(slopes, start.points.shape)
        self.vector, self.by_vector = start.vector.copy(), np.zeros(len(start.vector))
        parts, by_parts = hierarchy.parts(self.vector), hierarchy.parts(self.by_vector)
        self.sizes = np.array([hierarchy.varying, *[hierarchy.softness] * 5], float)
        self.fractions, self.triangles = np.zeros(parts.shares.shape), np.zeros(parts.angles.shape)
        self.root = np.zeros((n_logits, size))
        fixed = (hierarchy.contrasts, hierarchy.strata, self.sizes, self.fractions, self.triangles)
        self._build_root = bind(spread.build_root, *parts[2:], *fixed, self.root, total)
        self._build_root()
        means = by_logit(start.design, parts.coefficients)
        roots = np.exp(by_logit(start.groups, parts.ratios))[..., None] * self.root
        covariances = roots @ roots.mT + _LEAST_SD**2 * np.eye(n_logits)
        sites = fit_sites(slopes, means, covariances, start.points, rng)
        sites = loosened(sites, means, covariances, start.is_slow)
        self.scaling = _scaling(start, covariances, sites)
        of_means = np.square(self.scaling[hierarchy.varying]).sum(axis=1) * start.belonging.sum()
        between = np.square(self.sizes[spread.SPREAD])
        self.sizes[spread.NOISE] = np.maximum(of_means - between, _LEAST_NOISE * between)
        self.sizes[spread.USUAL] = self.sizes[spread.NOISE] + between
        self.sizes[spread.N_FITTED] = np.sum(hierarchy.is_fitted, axis=0)[hierarchy.varying]
        stretched = (parts.coefficients.copy(), self.sizes, parts.coefficients)
        self._stretch = bind(spread.stretch, *stretched, total)

        def lanes(*shape: int) -> Floats:
            return in_lanes(np.zeros((n_people, *shape)))

        self._z, self._by_z = lanes(size), lanes(size)
        self._logits, self._by_logits = lanes(n_logits), lanes(n_logits)
        self._log_weights, self._belonging = lanes(), lanes()
        self._z_places = places_in_lanes(n_people, size)
        self._logit_places = places_in_lanes(n_people, n_logits).reshape(n_people, n_logits)
        known = (in_lanes(start.design), in_lanes(start.groups))
        kept = (lanes(placement.N_KEPT, n_logits), lanes(size, n_logits), lanes(size, n_logits))
        shared = (self._z, *kept, lanes(size, size))
        sited = (in_lanes(sites.curvature), in_lanes(sites.slope))
        placed = (self._logits, self._log_weights)
        self._place = bind(placement.place, *parts[:2], self.root, *known, *sited, *shared, *placed)
        self._sums = [np.zeros((*x.shape, N_LANES)) for x in (*parts[:2], self.root)]
        given = (self._by_logits, self._belonging, np.zeros((2, size, size, N_LANES)))
        regression = (*parts[:2], coefficient_scales(start.design), wide_secants(start.groups))
        self._pull_back = [
            bind(placement.pull_back, *known, *shared, *given, self._by_z, *self._sums),
            bind(spread.pull_back_root, parts.spreads, *fixed, self._sums[2], *by_parts[2:]),
            bind(spread.pull_back_regression, *regression, *self._sums[:2], *by_parts[:2], total),
            bind(spread.pull_back_stretch, *stretched, parts.spreads, by_parts[0], by_parts[2]),
        ]
        self.n_standard = n_people * size
        self.logits = start.points

    def forward(self, z: Floats, log_weights: Floats, log_likelihoods: Floats) -> None:
        self._z.ravel()[self._z_places] = z
        self._build_root()
        self._stretch()
        self._place()
        self.logits = self._logits.take(self._logit_places)
        log_likelihoods[:], self._by_logits.ravel()[self._logit_places] = self.slopes(self.logits)
        log_weights[:] = self._log_weights.ravel()[: len(log_weights)]

    def backward(self, belonging: Floats) -> Floats:
        """Fills in `by_vector`, and returns the slopes in z."""
        self._belonging.ravel()[: len(belonging)] = belonging
        for sums in self._sums:
            sums.fill(0)
        for kernel in self._pull_back:
            kernel()
        return self._by_z.take(self._z_places)


def _remembering(slopes: Slopes, shape: tuple[int, ...]) -> Slopes:
    """A draw is one of the last trajectory's steps, so keeping it need not run the model again."""

    @lru_cache(maxsize=32)
    def at(logits: bytes) -> tuple[Floats, Floats]:
        return slopes(np.frombuffer(logits).reshape(shape))

    return lambda logits: at(logits.tobytes())


def _scaling(start: Start, covariances: Floats, sites: Sites) -> Floats:
    """From standard numbers to changes in the vector. Means that trade off are moved together."""
    hierarchy, design = start.hierarchy, start.design
    is_fitted = np.ravel(hierarchy.is_fitted)
    n_people, n_levels, _ = design.shape
    unit = np.eye(hierarchy.n_logits)
    information = np.linalg.solve(unit + sites.curvature @ covariances, sites.curvature)
    information *= start.belonging[:, None, None]
    by_level = information.reshape(n_people, -1, n_levels, len(hierarchy.is_fitted[0]), n_levels)
    precision = np.einsum("nlc,nkljm,nme->ckej", design, by_level, design, optimize=True)
    precision = precision.reshape(len(is_fitted), -1)[np.ix_(is_fitted, is_fitted)]
    scales = coefficient_scales(design).repeat(len(hierarchy.is_fitted[0]))[is_fitted]
    precision = (precision + precision.T) / 2 + np.diag(scales**-2)
    scaling = _USUAL_SD * np.eye(len(start.vector))[:, hierarchy.is_free]
    values, vectors = np.linalg.eigh(precision)
    scaling[np.flatnonzero(is_fitted), : len(precision)] = vectors / np.sqrt(values) @ vectors.T
    return np.asarray(scaling)


class Density:
    def __init__(
        self,
        starts: Sequence[Start],
        slopes: Sequence[Slopes],
        chance: Floats,
        bind: Bind,
        rng: np.random.Generator,
    ) -> None:
        """`chance` is each person's log likelihood if they guess."""
        self._total = np.zeros(1)
        pairs = zip(starts, slopes, strict=True)
        self.members = [Member(*pair, bind, self._total, rng) for pair in pairs]
        counts = np.array([0.5 + start.belonging.sum() for start in starts])
        guessing = max(1, len(chance) - counts.sum()) / (counts.sum() + 10)
        self._centre = np.log([*counts / counts[0], guessing])
        self._mixing, self._by_mixing = np.zeros((2, len(starts) + 1))
        self._log_weights, self.log_likelihoods = np.zeros((2, len(starts), len(chance)))
        self.shares = np.zeros(len(starts) + 1)
        self.belonging = np.zeros((len(starts) + 1, len(chance)))
        heights = (self._log_weights, self.log_likelihoods, chance)
        found = (self.shares, self.belonging, self._by_mixing, self._total)
        self._mix = bind(spread.mix, self._mixing, *heights, *found)
        sizes = [len(starts), *(x.scaling.shape[1] for x in self.members)]
        ends = np.cumsum([*sizes, *(x.n_standard for x in self.members)]).tolist()
        pieces = list(map(slice, ends, ends[1:]))
        # Each member, with the parts of a position that hold its population and its people.
        self._pieces = list(zip(self.members, pieces, pieces[len(starts) :], strict=False))
        self._all_z = slice(sum(sizes), None)
        self.size = ends[-1]

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        z = position[self._all_z]
        self._total[0] = -0.5 * (z @ z)
        n_models = len(self.members)
        self._mixing[1:] = self._centre[1:] + position[:n_models]
        for index, (member, own, people) in enumerate(self._pieces):
            np.add(member.start.vector, member.scaling @ position[own], out=member.vector)
            member.forward(position[people], self._log_weights[index], self.log_likelihoods[index])
        self._mix()
        gradient = np.empty(self.size)
        gradient[:n_models] = self._by_mixing[1:]
        for index, (member, own, people) in enumerate(self._pieces):
            gradient[people] = member.backward(self.belonging[index])
            gradient[own] = member.by_vector @ member.scaling
        return float(self._total[0]), gradient

    def move_near(self, position: Floats, vectors: Sequence[Floats]) -> None:
        """Puts its populations roughly at these, one for each model."""
        for (member, own, _), vector in zip(self._pieces, vectors, strict=True):
            position[own] = np.linalg.lstsq(member.scaling, vector - member.start.vector)[0]

    def draw_at(self, position: Floats) -> dict[str, Any]:
        """All that is kept of a draw. What belongs to one model is named with its number."""
        self(position)
        found = {"shares": self.shares, "belonging": self.belonging}
        for index, member in enumerate(self.members):
            found |= {
                f"vector {index}": member.vector,
                f"spreads {index}": member.sizes[spread.SPREAD],
                f"fractions {index}": member.fractions,
                f"triangles {index}": member.triangles,
                f"logits {index}": member.logits,
                f"log_likelihoods {index}": self.log_likelihoods[index],
            }
        return found
