"""The schedules that may be chosen, and Optuna's search among them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cogsmith.console import progress
from cogsmith.executor import parallel_map
from cogsmith.planning.schedules import Schedule
from cogsmith.planning.settings import PlanSettings
from cogsmith.planning.stand_ins import N_STAND_INS
from cogsmith.tasks.layout import Floats

_AT_ONCE = 4  # tries; not the number of cores, or the result would depend on the machine
_N_STEPS = 100  # in a range, so that its values can be read and typed
_BEYOND = 20
_JITTERS = 4  # steps from none to the whole range


@dataclass(frozen=True)
class Point:
    schedule: int
    steps: Floats  # (ranges, phases)
    jitter: float = 0  # of each stimulus from trial to trial, as a share of its range
    seed: int = 0  # of that


@dataclass(frozen=True)
class Candidates:
    schedules: Sequence[Schedule]
    settings: PlanSettings
    stimuli: Collection[str]  # the columns with a range that participants see

    @property
    def are_several(self) -> bool:
        return len(self.schedules) > 1 or bool(self.settings.ranges)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.settings.ranges), self.settings.phases

    def _on_scale(self, name: str, steps: Floats) -> list[float]:
        low, high = self.settings.ranges[name]
        return [float(f"{low + (high - low) * round(x) / _N_STEPS:.10g}") for x in steps]

    def spans(self, point: Point) -> dict[str, list[list[float]]]:
        """For each column and phase, its lowest and highest value."""
        spans = {}
        for name, steps in zip(self.settings.ranges, point.steps, strict=True):
            jitter = point.jitter * (name in self.stimuli)
            ends = np.add.outer((1 - jitter) * steps, [0, jitter * _N_STEPS])
            spans[name] = [self._on_scale(name, own) for own in ends]
        return spans

    def at(self, point: Point) -> Schedule:
        schedule, rng = self.schedules[point.schedule], np.random.default_rng(point.seed)
        count, values = schedule.n_trials, {}
        for name, steps in zip(self.settings.ranges, point.steps, strict=True):
            jitter = point.jitter * (name in self.stimuli)
            own = steps[np.arange(count) * len(steps) // count]
            noise = rng.uniform(0, _N_STEPS, count)
            values[name] = self._on_scale(name, (1 - jitter) * own + jitter * noise)
        return schedule.with_values(values)

    def at_random(self, count: int, rng: np.random.Generator) -> list[Schedule]:
        """A stimulus is drawn for each trial, and any other column for each phase. No file is drawn
        again until all have been."""
        return [
            self.at(
                Point(
                    int(number), rng.uniform(0, _N_STEPS, self.shape), 1, int(rng.integers(2**31))
                )
            )
            for number in np.resize(rng.permutation(len(self.schedules)), count)
        ]

    def mixed(self) -> Schedule:
        """Of lists from all over, in which the library sees the scales of outcomes and stimuli."""
        if not self.are_several:
            return self.schedules[0]
        drawn = self.at_random(N_STAND_INS, np.random.default_rng(0))
        return replace(self.schedules[0], lists=tuple(x.lists[0] for x in drawn))


def best_point(candidates: Candidates, merit: Callable[[Schedule], float], seed: int) -> Point:
    """The sampler is seeded, so a search that was stopped asks for the same simulations again, and
    finds them kept."""
    import optuna
    from optuna.distributions import CategoricalDistribution, IntDistribution

    numbers, places = range(len(candidates.schedules)), list(map(str, np.ndindex(candidates.shape)))
    # The best often lies at an end, so what is drawn beyond one stands for it.
    space: dict[str, Any] = dict.fromkeys(places, IntDistribution(-_BEYOND, _N_STEPS + _BEYOND))
    space["jitter"] = IntDistribution(*(-1, _JITTERS) if candidates.stimuli else (0, 0))
    space["schedule"] = CategoricalDistribution(numbers)

    def point(drawn: Mapping[str, Any]) -> Point:
        steps = np.reshape([drawn[place] for place in places], candidates.shape)
        return Point(
            drawn["schedule"], steps.clip(0, _N_STEPS), max(0, drawn["jitter"]) / _JITTERS, seed
        )

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True, multivariate=True)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for number in numbers:  # each file is tried, and with stimuli at random
        study.enqueue_trial({"schedule": number, "jitter": space["jitter"].high})
    n_tries = max(len(numbers), candidates.settings.tries if places else 0)
    with progress("choosing", total=n_tries, unit="schedule", leave=False) as bar:
        for first in range(0, n_tries, _AT_ONCE):
            tries = [study.ask(space) for _ in range(min(_AT_ONCE, n_tries - first))]
            merits = parallel_map(merit, [candidates.at(point(x.params)) for x in tries])
            for trial, value in zip(tries, merits, strict=True):
                study.tell(trial, value)
                bar.update()
    return point(study.best_params)
