"""Rough fits of many variants of one model, at the price of one compilation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cogsmith.engine.optimiser import EDGE
from cogsmith.engine.sandbox.client import run_in_sandbox
from cogsmith.executor import capacity, compute, parallel_map
from cogsmith.fits.cache import recalled
from cogsmith.fits.people import FitSettings
from cogsmith.fits.scores import SCORES
from cogsmith.models.contract import Bounds
from cogsmith.models.kept import KEPT
from cogsmith.storage import fingerprint, seed_from
from cogsmith.tasks.layout import Floats, Layout, Trials, key_of, packed

_MOST_IN_JOB = 32  # variants
COMPILING_SECONDS = 600


@dataclass(frozen=True)
class Variant:
    bounds: Bounds  # of what is fitted
    starts: Mapping[str, Floats | float]  # for each person, or for all
    held: Mapping[str, float]  # a parameter that is named nowhere is held at zero
    follows: Mapping[str, str]  # a parameter, and the fitted one that it is tied to
    shared: Sequence[str] = ()  # fitted once, for everyone
    fresh: Sequence[str] = ()  # their starts are only guesses

    @property
    def columns(self) -> list[str]:
        return sorted(self.bounds, key=lambda name: name in self.shared)


@dataclass(frozen=True, eq=False)
class Estimate:
    scores: Floats  # for each person, with their share of the charges
    values: dict[str, Floats]  # for each person
    charge: float

    @property
    def score(self) -> float:
        return float(self.scores.mean())

    @property
    def first(self) -> dict[str, float]:
        """The first person's, which for shared parameters and choice rates is everyone's."""
        return {name: float(column[0]) for name, column in self.values.items()}


def charge_for_one(metric: str, n_choices: Floats) -> float:
    """What a number that is fitted once, for everyone, adds to a mean score."""
    return SCORES[metric].penalty(n_choices.sum()) / len(n_choices)


def charge_for_choosing(n_rivals: Sequence[int], n_people: int) -> float:
    """What terms add to a mean score, if each was one of so many that were as likely beforehand."""
    return 2 * sum(map(math.log, n_rivals)) / n_people


@dataclass(frozen=True)
class Screener:
    source: str
    parameters: Sequence[str]  # by which variants call the model's, in order
    layout: Layout
    people: Sequence[Trials]
    metric: str
    settings: FitSettings

    def screen(self, variants: Sequence[Variant]) -> list[Estimate | None]:
        """None for a variant that fails. Raises ModelError if the model cannot be compiled."""
        asked = [self.as_json(variant) for variant in variants]
        workers = self.settings.workers or capacity()
        n_jobs = min(len(asked), workers * math.ceil(len(asked) / (workers * _MOST_IN_JOB)))
        batches = [asked[first::n_jobs] for first in range(n_jobs)]
        answers = list(parallel_map(self._run_or_recall, batches, workers))
        results = [answers[index % n_jobs][index // n_jobs] for index in range(len(asked))]
        return [self._estimate(y, x) if x else None for x, y in zip(results, variants, strict=True)]

    @cached_property
    def charge(self) -> float:
        return charge_for_one(self.metric, self._n_choices)

    @cached_property
    def _n_choices(self) -> Floats:
        return np.array([person.n_scored(self.layout) for person in self.people])

    @cached_property
    def _job(self) -> dict[str, Any]:
        return {
            "kind": "screen",
            "source": self.source,
            "layout": self.layout.to_json(),
            "people": [packed(person) for person in self.people],
            "has_records": KEPT in self.source,
            "by_evidence": SCORES[self.metric].needs_population,
        }

    @cached_property
    def _key(self) -> str:
        return fingerprint(self._job | {"people": key_of(self.people)})

    def _run_or_recall(self, variants: list[dict[str, Any]]) -> list[Any]:
        def work() -> list[Any]:
            settings = self.settings
            seconds = COMPILING_SECONDS + settings.seconds_for(len(self.people)) * len(variants)
            job = {**self._job, "variants": variants}
            return list(compute(run_in_sandbox, job, seconds, settings.megabytes)["variants"])

        return recalled([self._key, variants], work)

    def as_json(self, variant: Variant) -> dict[str, Any]:
        columns = variant.columns
        wiring = np.zeros((3, len(self.parameters)))
        for index, name in enumerate(self.parameters):
            if (leader := variant.follows.get(name, name)) in variant.bounds:
                low, high = variant.bounds[leader]
                wiring[:, index] = low, high - low, columns.index(leader)
            else:
                wiring[0, index] = variant.held.get(name, 0)
        return {
            "wiring": wiring.tolist(),
            "n_varying": len(columns) - len(variant.shared),
            "starts": self._starts(variant).tolist(),
        }

    def _starts(self, variant: Variant) -> Floats:
        """The parent's fit; the same with what is new drawn at random; and all drawn at random."""
        columns = variant.columns
        warm = np.zeros((len(self.people), len(columns)))
        for index, name in enumerate(columns):
            low, high = variant.bounds[name]
            start = (
                np.median(variant.starts[name]) if name in variant.shared else variant.starts[name]
            )
            warm[:, index] = (start - low) / (high - low)
        rng = np.random.default_rng(seed_from(self.settings.seed, columns))
        drawn = np.where(np.isin(columns, variant.shared), warm, rng.uniform(0.1, 0.9, warm.shape))
        starts = [warm]
        if not SCORES[self.metric].needs_population and not self.layout.by_rate:
            starts += (
                [np.where(np.isin(columns, variant.fresh), drawn, warm)] if variant.fresh else []
            )
            starts += [drawn] if len(variant.fresh) < len(columns) else []
        return np.clip(np.stack(starts, axis=1), EDGE, 1 - EDGE)

    def _estimate(self, variant: Variant, result: dict[str, Any]) -> Estimate:
        # Under evidence, a parameter that varies has a mean and a spread.
        score = SCORES[self.metric]
        alone = np.mean([score.penalty(count) for count in self._n_choices])
        each = 2 * self.charge if score.needs_population else alone
        n_shared = len(variant.shared)
        charge = each * (len(variant.bounds) - n_shared) + self.charge * n_shared
        values = {}
        for name, shares in zip(variant.columns, np.transpose(result["shares"]), strict=True):
            low, high = variant.bounds[name]
            values[name] = low + (high - low) * shares
        return Estimate(2 * np.array(result["losses"]) + charge, values, float(charge))
