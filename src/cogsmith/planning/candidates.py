"""The schedules that may be chosen, and Optuna's search among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cogsmith.console import progress
from cogsmith.executor import parallel_map
from cogsmith.planning.schedules import Schedule
from cogsmith.planning.settings import PlanSettings
from cogsmith.planning.stand_ins import N_STAND_INS

_AT_ONCE = 4  # tries; not the number of cores, or the result would depend on the machine
_N_STEPS = 100  # in a range, so that its values can be read and typed

Point = Mapping[str, Any]


@dataclass(frozen=True)
class Candidates:
    schedules: Sequence[Schedule]
    settings: PlanSettings

    @property
    def are_several(self) -> bool:
        return len(self.schedules) > 1 or bool(self.settings.ranges)

    def values(self, point: Point) -> dict[str, list[float]]:
        """Of each column that varies, in each phase."""
        return {
            name: [
                float(f"{low + (high - low) * point[f'{phase} {name}'] / _N_STEPS:.10g}")
                for phase in range(self.settings.phases)
            ]
            for name, (low, high) in self.settings.ranges.items()
        }

    def at(self, point: Point) -> Schedule:
        return self.schedules[point["schedule"]].with_values(self.values(point))

    @property
    def steps(self) -> list[str]:
        return [f"{x} {name}" for name in self.settings.ranges for x in range(self.settings.phases)]

    def at_random(self, count: int, rng: np.random.Generator) -> list[Schedule]:
        """No file is drawn again until all have been."""
        numbers = np.resize(rng.permutation(len(self.schedules)), count)
        steps = rng.integers(_N_STEPS + 1, size=(count, len(self.steps)))
        points = [dict(zip(self.steps, row, strict=True)) for row in steps]
        return [self.at(x | {"schedule": y}) for x, y in zip(points, numbers, strict=True)]

    def mixed(self) -> Schedule:
        """Of lists from all over, in which the library sees the scales of outcomes and stimuli."""
        drawn = self.at_random(N_STAND_INS, np.random.default_rng(0)) if self.are_several else []
        return (
            replace(self.schedules[0], lists=tuple(x.lists[0] for x in drawn))
            if drawn
            else self.schedules[0]
        )


def best_point(candidates: Candidates, merit: Callable[[Schedule], float], seed: int) -> Point:
    """The sampler is seeded, so a search that was stopped asks for the same simulations again, and
    finds them kept."""
    import optuna
    from optuna.distributions import CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True, multivariate=True)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    numbers = range(len(candidates.schedules))
    space: dict[str, Any] = {name: IntDistribution(0, _N_STEPS) for name in candidates.steps}
    n_tries = max(len(numbers), candidates.settings.tries if space else 0)
    space["schedule"] = CategoricalDistribution(numbers)
    for number in numbers:
        study.enqueue_trial({"schedule": number})
    with progress("choosing", total=n_tries, unit="schedule", leave=False) as bar:
        for first in range(0, n_tries, _AT_ONCE):
            tries = [study.ask(space) for _ in range(min(_AT_ONCE, n_tries - first))]
            merits = parallel_map(merit, [candidates.at(x.params) for x in tries])
            for trial, value in zip(tries, merits, strict=True):
                study.tell(trial, value)
                bar.update()
    return study.best_params
