"""Simulates a batch of people, and fits every model to them as a population. Studies of any size
are then drawn from such people, who never need to be fitted again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import possible_draws, simulate_sittings
from cogsmith.engine.bayes.prior import Prior
from cogsmith.fits.cache import recalled
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, Solved, solve
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError, failure_of
from cogsmith.planning.populations import Expected
from cogsmith.planning.settings import Design
from cogsmith.storage import fingerprint, seed_from
from cogsmith.tasks.cohort import Cohort, Sitting, whole_sittings
from cogsmith.tasks.design import plain_design
from cogsmith.tasks.layout import Floats, key_of
from cogsmith.tasks.task import Task

_CONDITIONS = ("first", "second")


@dataclass(frozen=True)
class Source:
    """Whom to simulate."""

    expected: Expected
    effect: Mapping[str, float]
    design: Design
    retest: float

    @property
    def levels(self) -> Sequence[str | None]:
        return _CONDITIONS if self.design == "within" else [None]

    @cached_property
    def shifts(self) -> Floats:
        """How far each parameter follows the predictor, in SDs of what that leaves unexplained. The
        predictor is a standard score or, for a group or the order of two conditions, -1 or 1."""
        sizes = np.array([self.effect.get(name, 0) for name in self.expected.normals], float)
        if self.design == "covariate":
            return np.asarray(sizes / np.sqrt(1 - sizes**2))
        return sizes / (2 if self.design == "between" else np.sqrt(2 - 2 * self.retest))

    @property
    def n_numbers(self) -> int:
        return 1 + len(self.shifts) * len(self.levels)

    def person(self, noise: Floats) -> tuple[Floats, Floats]:
        """From standard normal numbers: their parameters at each level, and their `contrasts`."""
        predictor = noise[0] if self.design == "covariate" else np.copysign(1, noise[0])
        own, *steady = noise[1:].reshape(len(self.levels), -1)
        moved = predictor * self.shifts + own
        scores = [moved / np.sqrt(1 + self.shifts**2) if self.design == "covariate" else moved]
        if steady:
            middle = steady[0] * np.sqrt((1 + self.retest) / 2)
            scores = [middle + x * moved * np.sqrt((1 - self.retest) / 2) for x in (-1, 1)]
        return self.expected.values(np.array(scores)), moved


@dataclass(frozen=True)
class Batch:
    """Each array has a row for each person."""

    # (people, parameters): the standard scores that the predictor shifts. Within people, they are
    # those of the change.
    contrasts: Floats
    true: Floats  # (people, levels, parameters)
    fitted: Floats  # likewise, the posterior means
    slopes: Floats  # (people, parameters): of their log evidence, in an effect on each logit
    log_evidence: Floats  # (people, models)
    n_responses: Floats


@dataclass(frozen=True)
class Simulator:
    task: Task  # of stand-ins, with the most trials
    models: Sequence[Model]
    fitting: FitSettings

    @cached_property
    def key(self) -> str:
        spec, cells = self.task.spec, self.task.cells
        rules = [spec.model_dump(mode="json", include={"trial"}), key_of(self.task.everyone)]
        columns = [cells[name].tolist() for name in spec.rule_columns()]
        sources = [model.source for model in self.models]
        return fingerprint(rules, columns, self.task.layout.to_json(), sources, self.fitting.seed)

    def batches(self, source: Source, size: int, name: str, trials: Sequence[int]) -> list[Batch]:
        """The same people after each number of trials. Another `name` gives other people."""

        def work() -> list[Any]:
            seed = seed_from(self.fitting.seed, name, source.expected.model.source)
            cohort, true, contrasts = simulated(self.task, source, size, seed)
            fits = [self._fitted(source, shortened(cohort, count), seed) for count in trials]
            return [{"true": true.tolist(), "contrasts": contrasts.tolist(), **fit} for fit in fits]

        model, normals = source.expected.model, source.expected.normals.values()
        people = [[(x.mean, x.sd) for x in normals], source.shifts.tolist(), source.design]
        inputs = ["batch", self.key, model.source, people, source.retest, size, name, trials]
        try:
            found = recalled(inputs, work)
        except ModelError as error:
            raise failure_of(model, error) from None
        return [Batch(**{name: np.array(x, float) for name, x in one.items()}) for one in found]

    def _fitted(self, source: Source, cohort: Cohort, seed: int) -> dict[str, Any]:
        fitting = self.fitting.changed(seed=seed)
        solved = {}
        for model in self.models:
            try:
                solved[model] = solve(Request(model, self.task.layout, fitting), cohort)
            except ModelError as error:
                raise failure_of(model, error) from None
        own = solved[source.expected.model]
        layout = contract.as_predicted(own.request.model.source, self.task.layout)
        people = cohort.by_person().values()
        return {
            "fitted": source.expected.from_shares(own.shares(cohort).mT).tolist(),
            "slopes": _slopes(own, cohort).tolist(),
            "log_evidence": np.transpose(
                [x.people.log_evidence for x in solved.values() if x.people]
            ).tolist(),
            "n_responses": [sum(x.trials.n_scored(layout) for x in own) for own in people],
        }


def simulated(task: Task, source: Source, size: int, seed: int) -> tuple[Cohort, Floats, Floats]:
    """With their true parameters and their contrasts, which a Sobol sequence spreads evenly."""
    from scipy.stats import qmc

    rng = np.random.default_rng(seed)
    noise = qmc.MultivariateNormalQMC(np.zeros(source.n_numbers), rng=rng).random(size)
    stand_ins, levels = whole_sittings(task, task.everyone), source.levels
    model, names = source.expected.model, list(source.expected.normals)
    sittings = [
        replace(stand_ins[place % len(stand_ins)], person=str(place // len(levels)), level=level)
        for place, level in enumerate(list(levels) * size)
    ]
    people = [sittings[x : x + len(levels)] for x in range(0, len(sittings), len(levels))]
    drawn: dict[int, tuple[Floats, Floats]] = {}

    def draw(index: int) -> dict[str, float]:
        is_again = index in drawn
        drawn[index] = source.person(
            rng.standard_normal(noise.shape[1]) if is_again else noise[index]
        )
        parts = zip(people[index], drawn[index][0].tolist(), strict=True)
        return {
            x.key(name): y for x, values in parts for name, y in zip(names, values, strict=True)
        }

    truths = possible_draws(model, task.layout, people, draw)
    played: list[Sitting] = []
    # In rounds, so that two people on the same stand-in's trials do not get the same outcomes.
    for first in range(0, len(sittings), len(stand_ins)):
        some = sittings[first : first + len(stand_ins)]
        points = [x.point(truths[int(x.person)], names) for x in some]
        twins = simulate_sittings(task, model, some, points, seed_from(seed, first))
        for sitting, twin in zip(some, twins, strict=True):
            played.append(replace(sitting, trials=replace(twin, id=sitting.key(sitting.person))))
    alike = plain_design(size, len(levels))
    factors = {"condition": _CONDITIONS} if len(levels) > 1 else {}
    cohort = Cohort(tuple(played), pd.DataFrame(index=list(map(str, range(size)))), alike, factors)
    true, contrasts = map(np.array, zip(*drawn.values(), strict=True))
    return cohort, true, contrasts


def shortened(cohort: Cohort, n_trials: int) -> Cohort:
    sittings = [replace(x, trials=x.trials.first(n_trials)) for x in cohort.sittings]
    return replace(cohort, sittings=tuple(sittings))


def _slopes(solved: Solved, cohort: Cohort) -> Floats:
    """By Fisher's identity, they follow from where each person's posterior lies."""
    assert solved.people
    shape = solved.request.shape(cohort)
    prior = Prior(shape, np.array(solved.vector))
    pulls = (np.array(solved.people.logits) - prior.means(cohort.design.values)) @ prior.precision
    contrast = [1] if shape.n_levels == 1 else [-0.5, 0.5]
    return np.asarray(pulls.reshape(len(pulls), shape.n_varying, shape.n_levels) @ contrast)
