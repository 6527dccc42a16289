"""One chain of nutpie's No-U-Turn sampler. This module holds all use of nutpie's internals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from cogsmith.engine.bayes.prior import Floats

MOST_DOUBLINGS = 7  # of a trajectory. The density is scaled so that four are usual


@dataclass(frozen=True)
class Effort:
    n_warm_up: int
    n_draws: int
    acceptance: float  # that the step size is tuned to


@cache
def engine() -> Any:
    """Its compiled part alone. The package would bring ArviZ, pandas and their threads into the
    sandbox, and take longer to import than a small posterior takes to sample."""
    package = find_spec("nutpie")
    spec = package and PathFinder.find_spec("_lib", package.submodule_search_locations)
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def run_chain(
    density: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    effort: Effort,
    seed: int,
    on_draw: Callable[[Floats], None],
) -> dict[str, Floats]:
    """`on_draw` is told of each position, in the warm-up too. Returns the statistics of each."""
    nutpie = engine()
    settings = nutpie.PyNutsSettings.Diag(seed)
    settings.num_chains, settings.maxdepth = 1, MOST_DOUBLINGS
    settings.num_tune, settings.num_draws = effort.n_warm_up, effort.n_draws
    settings.target_accept = effort.acceptance
    raised: list[Exception] = []  # nutpie would pass on only their text

    def guarded(position: Floats) -> tuple[float, Floats]:
        try:
            return density(position)
        except Exception as error:
            raised.append(error)
            raise

    def expand(position: Floats) -> dict[str, Any]:
        on_draw(position)
        return {}

    rng = np.random.default_rng(seed)
    model = nutpie.PyModel(
        lambda: guarded,
        lambda *_: expand,
        [],
        len(start),
        dim_sizes={},
        coords={},
        init_point_func=lambda _: start + 0.01 * rng.standard_normal(len(start)),
        transform_adapter=None,
    )
    quiet, store = nutpie.ProgressType.none(), nutpie.PyStorage.arrow()
    try:
        sampler = nutpie.PySampler.from_pyfunc(settings, 1, model, quiet, store)
        sampler.wait(None)
        _, [statistics] = sampler.take_results().get_arrow_trace()
    finally:
        if raised:
            raise raised[0]
    names = ("diverging", "n_steps", "energy", "step_size")
    return {name: np.array(statistics.column(name).to_pylist(), float) for name in names}
