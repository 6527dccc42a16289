"""Runs chains over a posterior, each as a job of its own, on every core or on a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from cogsmith.console import progress
from cogsmith.engine.bayes.density import Hierarchy, Start
from cogsmith.engine.bayes.nuts import Effort
from cogsmith.engine.bayes.prior import Prior, by_logit
from cogsmith.engine.sandbox.client import listener, run_in_sandbox
from cogsmith.executor import available_cores, compute, parallel_map
from cogsmith.fits.population import Request, trials_by_level
from cogsmith.fits.result import Fit
from cogsmith.storage import seed_from
from cogsmith.tasks.cohort import Cohort, key_of
from cogsmith.tasks.layout import Floats

Draws = Mapping[str, Floats]  # each is (chains, draws, ...), named as by `Density.draw_at`

_INSIDE = 1e-4  # of a range: where an estimate at a bound starts
_NEAR_BOUND = 2  # a logit
_LEAST_SOFTNESS = 0.15


@dataclass(frozen=True)
class Target:
    """The posterior of one model, or of a mixture."""

    requests: Sequence[Request]
    cohort: Cohort
    chance: Floats  # each person's log likelihood if they guess
    starts: Sequence[Start]
    # Each model's vector, where each chain last was. Chains go on from there, so that one which
    # has found another mode does not forget it.
    last: Sequence[Floats] = ()

    @property
    def name(self) -> str:
        return " or ".join(request.model.name for request in self.requests)

    def centred_on(self, draws: Draws) -> "Target":
        def mean(name: str) -> Floats:
            return np.asarray(draws[name].mean(axis=(0, 1), dtype=float))

        starts = [
            replace(
                start,
                vector=mean(f"vector {index}"),
                points=mean(f"logits {index}"),
                belonging=mean("belonging")[index],
            )
            for index, start in enumerate(self.starts)
        ]
        last = [draws[f"vector {index}"][:, -1] for index in range(len(starts))]
        return replace(self, starts=starts, last=last)

    def loosened(self, model: int, parameter: str | None) -> "Target | None":
        """With that parameter marked as slow, if it varies, lies near a bound and is not yet."""
        start, request = self.starts[model], self.requests[model]
        if parameter not in request.varying_names:
            return None
        own = np.repeat([name == parameter for name in request.bounds], start.hierarchy.n_levels)
        if start.is_slow[own].all() or abs(start.points[:, own].mean()) < _NEAR_BOUND:
            return None
        marked = replace(start, is_slow=start.is_slow | own)
        return replace(self, starts=[marked if x is start else x for x in self.starts])


def start_of(request: Request, cohort: Cohort, fit: Fit, belonging: Floats) -> Start:
    """From the fit that EM gave."""
    assert fit.population
    prior = Prior(request.shape(cohort), np.array(fit.population.vector))
    names, n_levels = list(request.bounds), len(cohort.levels)
    spreads = prior.spreads.reshape(-1, n_levels).mean(axis=1)
    design = cohort.design
    varying = request.varying_names
    hierarchy = Hierarchy(
        [len(levels) for levels in cohort.factors.values()],
        [[not x.terms or (y in varying and x.is_for(y)) for y in names] for x in design.columns],
        len(design.grouping),
        [names.index(name) for name in varying],
        np.maximum(spreads / 2, _LEAST_SOFTNESS).tolist(),
    )
    parts = hierarchy.parts(vector := np.zeros(len(hierarchy.is_free)))
    parts.coefficients[:] = fit.population.typical["coefficients"]
    parts.spreads[:] = np.log(np.expm1(2))
    points = by_logit(design.values, parts.coefficients)
    for person, row in zip(fit.participants, points, strict=True):
        for index, (name, (low, high)) in enumerate(request.bounds.items()):
            for place, level in enumerate(cohort.levels, index * n_levels):
                if (value := person.parameters.get(key_of(name, level))) is not None:
                    share = np.clip((value - low) / (high - low), _INSIDE, 1 - _INSIDE)
                    row[place] = np.log(share / (1 - share))
    is_slow = np.zeros(hierarchy.n_logits, bool)
    return Start(hierarchy, design.values, design.groups, vector, points, belonging, is_slow)


def run_chains(target: Target, n_chains: int, effort: Effort, thinning: int, stage: str) -> Draws:
    """`stage` is shown beside the progress, and decides the seeds."""
    settings = target.requests[0].settings
    cohort = target.cohort
    n_cores = settings.workers or available_cores()
    job = job_for(target) | {"effort": asdict(effort), "thinning": thinning}
    job["threads"] = n_threads = max(1, n_cores // n_chains)
    length = effort.n_warm_up + effort.n_draws
    seconds = settings.seconds_for(len(cohort.sittings))
    # The draws, again as text, and the trials are not the model's doing.
    n_numbers = sum(start.points.size + start.vector.size for start in target.starts)
    n_bytes = 32 * effort.n_draws // thinning * n_numbers
    n_bytes += 64 * sum(sitting.trials.rows.size for sitting in cohort.sittings)
    megabytes = settings.megabytes + (n_bytes >> 20) + 128 * n_threads
    done = [0] * n_chains
    description = f"{target.name}: {stage}"
    with progress(description, total=n_chains * length, unit="draw", leave=False, delay=1) as bar:

        def run(chain: int) -> Draws:
            def advance(count: int) -> None:
                step, done[chain] = count - done[chain], count
                bar.update(step)

            listener.set(advance)  # for this thread, which ends with the map
            own = {**job, "seed": seed_from(settings.seed, stage, chain)}
            own["last"] = [x[chain] for x in target.last if len(x) == n_chains]
            answer = compute(run_in_sandbox, own, seconds * len(target.requests), megabytes)
            advance(length)
            return answer

        chains = list(parallel_map(run, range(n_chains), settings.workers))
    return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}


def job_for(target: Target) -> dict[str, Any]:
    return {
        "kind": "chain",
        "sources": [request.model.source for request in target.requests],
        "layout": target.requests[0].layout.to_json(),
        "people": trials_by_level(target.cohort),
        "chance": target.chance,
        "starts": [asdict(start) for start in target.starts],
    }
