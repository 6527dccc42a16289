"""The job that fits a population to some people, and scores others under it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cogsmith.engine.bayes import em
from cogsmith.engine.bayes.prior import LogLikelihood, Shape, share_of_range
from cogsmith.engine.program import Program
from cogsmith.tasks.layout import Floats, Layout, Trials


def population_job(job: dict[str, Any]) -> dict[str, Any]:
    program = Program(job["source"], Layout.from_json(job["layout"]))
    shape = Shape(**job["shape"])
    is_shared = np.isin(list(program.bounds), job["shared"])
    # One interpreted pass finds most faults in milliseconds; compiling would take a second.
    first = Trials.from_json(next(filter(None, job["people"][0]["levels"])))
    program.likelihood(first)((program.low + program.span / 2)[None])
    program.compile()

    def sample_of(people: list[dict[str, Any]]) -> em.Sample:
        return em.Sample(
            [_log_likelihood(program, person["levels"], is_shared) for person in people],
            np.array([person["design"] for person in people]),
            [person["seed"] for person in people],
        )

    sample = sample_of(job["people"])
    solution = em.solve(sample, shape)
    answer = {
        "vector": solution.prior.vector.tolist(),
        "n_rounds": solution.n_rounds,
        "shortfall": solution.shortfall,
    }
    if job["scores_people"]:
        answer["people"] = asdict(em.scores_of(sample, solution))
    if job["others"]:
        answer["others"] = asdict(em.scores_of(sample_of(job["others"]), solution, is_new=True))
    return answer


def _log_likelihood(
    program: Program, levels: list[dict[str, Any] | None], is_shared: Any
) -> LogLikelihood:
    """A person may lack some levels."""
    n_varying = int((~is_shared).sum())
    parts = []
    for level, trials in enumerate(levels):
        if trials:
            columns = np.empty(len(is_shared), int)
            columns[~is_shared] = level + len(levels) * np.arange(n_varying)
            columns[is_shared] = len(levels) * n_varying + np.arange(is_shared.sum())
            parts.append((columns, program.likelihood(Trials.from_json(trials))))

    def log_likelihood(logits: Floats, shared: Floats) -> Floats:
        if shared.size:
            logits = np.hstack([logits, np.broadcast_to(shared, (len(logits), shared.shape[-1]))])
        shares = share_of_range(logits)
        total = np.zeros(len(logits))
        for columns, nll in parts:
            total -= nll(program.low + program.span * shares[:, columns])
        return total

    return log_likelihood
