"""Brings each person's draws to convergence, once the population's are there.

A large sample always has someone whose chain mixes slowly. Jumps for them alone cost far less
than longer chains for everyone.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cogsmith.console import progress
from cogsmith.engine.bayes.diagnostics import diagnose
from cogsmith.engine.sandbox.arrays import packed, unpacked
from cogsmith.engine.sandbox.client import run_in_sandbox
from cogsmith.executor import compute, parallel_map
from cogsmith.fits.effects import Drawn
from cogsmith.fits.population import trials_by_level
from cogsmith.storage import seed_from
from cogsmith.tasks.layout import Floats

_SWEEPS = (1, 2, 4, 8)  # in turn, for whoever still falls short
_MOST_LOGITS = 32  # of a person; with more, hardly a jump is taken
_PEOPLE_IN_JOB = 8


def settle_people(
    drawn: Drawn, logits: Floats, log_likelihoods: Floats, shortfall: Callable[[Floats], Floats]
) -> Floats:
    """Changes the two arrays, which are (chains, draws, people, ...). Returns `diagnose`'s rows for
    each person and logit. `shortfall` is above 1 for any of those that has not converged."""

    def diagnosed(people: Sequence[int]) -> Floats:
        own = logits[:, :, people].reshape(*logits.shape[:2], -1)
        return diagnose(own).reshape(3, len(people), -1)

    found = diagnosed(range(logits.shape[2]))
    for n_sweeps in _SWEEPS if 0 < drawn.hierarchy.n_standard <= _MOST_LOGITS else ():
        if not (slow := np.flatnonzero(shortfall(found).max(axis=1) > 1).tolist()):
            break
        _jump(drawn, slow, logits, log_likelihoods, n_sweeps)
        found[:, slow] = diagnosed(slow)
    return found


def _jump(
    drawn: Drawn, people: Sequence[int], logits: Floats, log_likelihoods: Floats, n_sweeps: int
) -> None:
    request, cohort = drawn.request, drawn.cohort
    settings, trials = request.settings, trials_by_level(cohort)
    correlations = drawn.correlations()
    correlations += 1e-6 * np.eye(correlations.shape[1])  # they were kept in single precision
    job = {
        "kind": "jump",
        "source": request.model.source,
        "layout": request.layout.to_json(),
        "varies": drawn.varies.tolist(),
        "correlations": packed(correlations),
        "n_sweeps": n_sweeps,
    }
    arrays = {"logits": logits, "log_likelihoods": log_likelihoods}

    def record(person: int) -> dict[str, Any]:
        own = {name: np.concatenate(x[:, :, person]) for name, x in arrays.items()}
        own["means"], own["scales"] = drawn.prior_of(person)
        seed = seed_from(settings.seed, cohort.ids[person], len(correlations), n_sweeps)
        return {"levels": trials[person], "seed": seed} | {x: packed(own[x]) for x in own}

    def run(some: Sequence[int]) -> int:
        seconds = n_sweeps * settings.seconds_for(len(some) * len(cohort.levels))
        megabytes = settings.megabytes + (8 * correlations.nbytes >> 20)
        own = job | {"people": list(map(record, some))}
        answers = compute(run_in_sandbox, own, seconds, megabytes)["people"]
        for person, answer in zip(some, answers, strict=True):
            for name, values in arrays.items():
                values[:, :, person] = unpacked(answer[name]).reshape(values[:, :, 0].shape)
        return len(some)

    shares = [people[x : x + _PEOPLE_IN_JOB] for x in range(0, len(people), _PEOPLE_IN_JOB)]
    description = f"{request.model.name}: more draws for some people"
    with progress(description, total=len(people), unit="person", leave=False, delay=1) as bar:
        for count in parallel_map(run, shares, settings.workers):
            bar.update(count)
