"""The jobs on a population: EM, a chain over its posterior, and jumps for some of its people."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from cogsmith.engine import kernels
from cogsmith.engine.bayes import em, jumps, nuts
from cogsmith.engine.bayes.density import Density, Hierarchy, Start
from cogsmith.engine.bayes.prior import Floats, LogLikelihood, Shape, share_of_range
from cogsmith.engine.compiler.supply import loaded_kernels
from cogsmith.engine.program import Program
from cogsmith.engine.sandbox import pulse
from cogsmith.engine.slopes import slopes_of
from cogsmith.tasks.layout import Layout, Trials


def population_job(job: dict[str, Any]) -> dict[str, Any]:
    """Fits a population to some people, and scores others under it."""
    program = Program(job["source"], Layout.from_json(job["layout"]))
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
    solution = em.solve(sample, Shape(**job["shape"]))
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


def chain_job(job: dict[str, Any]) -> dict[str, Any]:
    """Runs one chain over the posterior of one model, or of a mixture of several."""
    rng = np.random.default_rng(job["seed"])
    density = density_of(job, rng)
    effort = nuts.Effort(**job["effort"])
    thinning = job["thinning"]
    kept: dict[str, Floats] = {}

    def keep(position: Floats) -> None:
        number, skipped = divmod(pulse.shared[pulse.PROGRESS] - effort.n_warm_up, thinning)
        pulse.shared[pulse.PROGRESS] += 1
        if number < 0 or skipped:
            return
        for name, values in density.draw_at(position).items():
            if not number:
                kept[name] = np.empty((effort.n_draws // thinning, *values.shape), np.float32)
            kept[name][number] = values

    start = rng.standard_normal(density.size)
    if job["last"]:
        density.move_near(start, job["last"])
    with np.errstate(all="ignore"):
        found = nuts.run_chain(density, start, effort, int(rng.integers(2**62)), keep)
    for name, values in found.items():
        each = values[effort.n_warm_up :].reshape(-1, thinning)
        kept[name] = each.sum(axis=1) if name in ("diverging", "n_steps") else each[:, 0]
    return kept


def density_of(job: dict[str, Any], rng: np.random.Generator) -> Density:
    layout = Layout.from_json(job["layout"])
    people = [[x and Trials.from_json(x) for x in levels] for levels in job["people"]]
    starts = [Start(**x | {"hierarchy": Hierarchy(**x["hierarchy"])}) for x in job["starts"]]
    slopes = [
        slopes_of(Program(source, layout), people, start.points, job["threads"])
        for source, start in zip(job["sources"], starts, strict=True)
    ]
    return Density(starts, slopes, job["chance"], partial(kernels.bind, loaded_kernels()), rng)


def jump_job(job: dict[str, Any]) -> dict[str, Any]:
    """Gives some people's draws more sweeps."""
    program = Program(job["source"], Layout.from_json(job["layout"]))
    program.compile()
    precisions = np.linalg.inv(job["correlations"]).astype(float)
    return {"people": [_swept(program, job, person, precisions) for person in job["people"]]}


def _swept(
    program: Program, job: dict[str, Any], person: dict[str, Any], precisions: Floats
) -> dict[str, Any]:
    """The first and the second half of the chains take turns."""
    rng = np.random.default_rng(person["seed"])
    names = ("logits", "log_likelihoods", "means", "scales")
    logits, values, means, scales = (person[x].astype(float) for x in names)
    precisions = precisions / (scales[:, :, None] * scales[:, None])
    # A draw has a logit for every parameter at every level, even for a shared one.
    of_whole = _log_likelihood(program, person["levels"], np.zeros(len(program.low), bool))
    varies = np.array(job["varies"])

    def conditional(half: slice) -> jumps.Conditional:
        def log_likelihood(own: Floats) -> Floats:
            whole = logits[half].copy()
            whole[:, varies] = own
            return of_whole(whole, np.zeros(0))

        return jumps.Conditional(means[half], precisions[half], log_likelihood)

    moving = logits[:, varies]
    halves = slice(len(logits) // 2), slice(len(logits) // 2, None)
    for _ in range(job["n_sweeps"]):
        for half, other in (halves, halves[::-1]):
            jumps.sweep(conditional(half), moving[half], values[half], moving[other], rng)
    logits[:, varies] = moving
    return {"logits": logits, "log_likelihoods": values}
