"""The job that gives some people's draws more sweeps of `bayes.jumps`."""

from typing import Any

import numpy as np

from cogsmith.engine.bayes.jumps import Conditional, sweep
from cogsmith.engine.bayes.prior import share_of_range
from cogsmith.engine.program import Program
from cogsmith.engine.sandbox.arrays import packed, unpacked
from cogsmith.tasks.layout import Floats, Layout, Trials


def jump_job(job: dict[str, Any]) -> dict[str, Any]:
    program = Program(job["source"], Layout.from_json(job["layout"]))
    program.compile()
    precisions = np.linalg.inv(unpacked(job["correlations"])).astype(float)
    return {"people": [_swept(program, job, person, precisions) for person in job["people"]]}


def _swept(
    program: Program, job: dict[str, Any], person: dict[str, Any], precisions: Floats
) -> dict[str, Any]:
    """The first and the second half of the chains take turns."""
    rng = np.random.default_rng(person["seed"])
    names = ("logits", "log_likelihoods", "means", "scales")
    logits, values, means, scales = (unpacked(person[x]).astype(float) for x in names)
    precisions = precisions / (scales[:, :, None] * scales[:, None])
    likelihoods = [x and program.likelihood(Trials.from_json(x)) for x in person["levels"]]
    varies = np.array(job["varies"])

    def conditional(half: slice) -> Conditional:
        def log_likelihood(own: Floats) -> Floats:
            whole = logits[half].copy()
            whole[:, varies] = own
            shares = share_of_range(whole).reshape(len(own), len(program.low), -1)
            points = program.low + program.span * shares.transpose(2, 0, 1)
            return -np.sum([nll(x) for nll, x in zip(likelihoods, points, strict=True) if nll], 0)

        return Conditional(means[half], precisions[half], log_likelihood)

    moving = logits[:, varies]
    halves = slice(len(logits) // 2), slice(len(logits) // 2, None)
    for _ in range(job["n_sweeps"]):
        for half, other in (halves, halves[::-1]):
            sweep(conditional(half), moving[half], values[half], moving[other], rng)
    logits[:, varies] = moving
    return {"logits": packed(logits), "log_likelihoods": packed(values)}
