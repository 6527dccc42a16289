"""Finds the schedule that best tells models apart, or pins a parameter down, with Optuna."""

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

    def at_random(self, seed: int) -> Schedule:
        """Each person gets another of them."""
        if not self.are_several:
            return self.schedules[0]
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.schedules))
        lists = []
        for place in range(N_STAND_INS):
            point = {name: rng.integers(_N_STEPS + 1) for name in self.steps}
            own = self.at(point | {"schedule": order[place % len(order)]}).lists
            lists.append(own[place // len(order) % len(own)])
        return replace(self.schedules[0], lists=tuple(lists))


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
