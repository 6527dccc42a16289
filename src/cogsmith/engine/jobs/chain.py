"""The job that runs one chain over the posterior of one model, or of a mixture of several."""

from functools import partial
from typing import Any

import numpy as np

from cogsmith.engine import kernels
from cogsmith.engine.bayes import nuts
from cogsmith.engine.bayes.density import Density, Start
from cogsmith.engine.bayes.hierarchy import Hierarchy
from cogsmith.engine.compiler.supply import loaded_kernels
from cogsmith.engine.program import Program
from cogsmith.engine.sandbox import pulse
from cogsmith.engine.sandbox.arrays import packed, unpacked
from cogsmith.engine.slopes import slopes_of
from cogsmith.tasks.layout import Floats, Layout, Trials


def chain_job(job: dict[str, Any]) -> dict[str, Any]:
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
        density.move_near(start, list(map(unpacked, job["last"])))
    with np.errstate(all="ignore"):
        found = nuts.run_chain(density, start, effort, int(rng.integers(2**62)), keep)
    for name, values in found.items():
        each = values[effort.n_warm_up :].reshape(-1, thinning)
        kept[name] = each.sum(axis=1) if name in ("diverging", "n_steps") else each[:, 0]
    return {name: packed(values) for name, values in kept.items()}


def density_of(job: dict[str, Any], rng: np.random.Generator) -> Density:
    layout = Layout.from_json(job["layout"])
    people = [[x and Trials.from_json(x) for x in levels] for levels in job["people"]]
    starts, slopes = [], []
    for source, start in zip(job["sources"], job["starts"], strict=True):
        arrays = {name: unpacked(x) for name, x in start.items() if name != "hierarchy"}
        starts.append(Start(Hierarchy(**start["hierarchy"]), **arrays))
        slopes.append(slopes_of(Program(source, layout), people, arrays["points"], job["threads"]))
    bind = partial(kernels.bind, loaded_kernels())
    return Density(starts, slopes, np.array(job["chance"]), bind, rng)
