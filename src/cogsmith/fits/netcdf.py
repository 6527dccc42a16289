"""A fit's draws as a file that ArviZ opens."""

from pathlib import Path
from typing import Any

import numpy as np

from cogsmith import __version__
from cogsmith.fits.result import Fit
from cogsmith.models import contract
from cogsmith.storage import atomic_path
from cogsmith.tasks.cohort import Cohort

_DRAWS = ("chain", "draw")


def write_posterior(path: Path, fit: Fit, cohort: Cohort, is_simulated: bool) -> None:
    import xarray

    arrays, population = fit.posterior, fit.population
    assert arrays
    assert population
    n_chains, n_draws = arrays["energy"].shape
    draws: dict[str, Any] = {"chain": np.arange(n_chains), "draw": np.arange(n_draws)}
    people = draws | {"participant": cohort.ids}
    axes = people | ({"level": cohort.levels} if cohort.factors else {})
    variables: dict[str, Any] = {}
    for name in (x for x in arrays if x.startswith("population_")):
        axis = f"{name.removeprefix('population_')}_of"
        variables[name], axes[axis] = ((*_DRAWS, axis), arrays[name]), arrays[axis].tolist()
    taken = {*variables, *axes}
    for index, name in enumerate(contract.parameter_names(fit.model.source)):
        values, dims = arrays["people"][:, :, :, index], (*_DRAWS, "participant", "level")
        if name in population.shared:
            values = values[:, :, 0, 0]
        elif not cohort.factors:
            values = values[..., 0]
        variables[f"parameter_{name}" if name in taken else name] = (dims[: values.ndim], values)
    names = ("energy", "n_steps", "step_size")
    statistics: dict[str, Any] = {name: (_DRAWS, arrays[name]) for name in names}
    statistics["diverging"] = (_DRAWS, arrays["diverging"] > 0)
    likelihood = {"responses": ((*_DRAWS, "participant"), arrays["log_likelihood"])}
    about = {"model": fit.model.name, "software": f"cogsmith {__version__}"}
    about |= {"data": "simulated"} if is_simulated else {}
    groups = {
        "posterior": xarray.Dataset(variables, axes, about),
        "sample_stats": xarray.Dataset(statistics, draws),
        "log_likelihood": xarray.Dataset(likelihood, people),
    }
    with atomic_path(path) as scratch:
        xarray.DataTree.from_dict(groups).to_netcdf(scratch, engine="h5netcdf")
