"""One model's population as the sampler sees it: a vector of unbounded numbers, in five parts."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cogsmith.engine.bayes.prior import Floats


class Parts(NamedTuple):
    coefficients: Floats  # (columns of the design, parameters), for the means of the logits
    ratios: Floats  # (columns of the groups, parameters), for the logarithms of their SDs
    spreads: Floats  # these three are as `spread.build_root` reads them
    shares: Floats
    angles: Floats


@dataclass(frozen=True)
class Hierarchy:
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
