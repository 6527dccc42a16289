"""Keeps finished fits, so that the same fit is not computed twice."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from zipfile import BadZipFile

import numpy as np

from cogsmith.code_hashes import package_hash
from cogsmith.errors import CogsmithError
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.fits.result import Fit
from cogsmith.models.contract import Model
from cogsmith.storage import (
    WORK,
    atomic_path,
    fingerprint,
    read_record,
    study_root,
    work_folder,
    write_record,
)
from cogsmith.tasks.layout import Layout, Trials

_LIBRARIES = ("numpy", "scipy", "numba", "nutpie")
_DAMAGE = (CogsmithError, OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile)


def fit_or_recall(
    model: Model, layout: Layout, people: Sequence[Trials], settings: FitSettings
) -> Fit:
    """As `fit_model`. Any change to the model, trials, settings or software fits it afresh."""
    inputs = [(trials.person, trials.to_json()) for trials in people]
    return recalled(
        model, layout, settings, inputs, lambda: fit_model(model, layout, people, settings)
    )


def recalled(
    model: Model, layout: Layout, settings: FitSettings, inputs: object, work: Callable[[], Fit]
) -> Fit:
    """`inputs` holds, as plain values, all else that the work depends on."""
    key = fingerprint(
        model.source,
        layout.to_json(),
        inputs,
        settings.model_dump(exclude={"workers"}),
        package_hash(),
        [version(name) for name in _LIBRARIES],
    )
    path = study_root() / WORK / "fitted" / f"{key}.json"
    draws = path.with_suffix(".npz")
    # What was cleared away or damaged is fitted again.
    with suppress(*_DAMAGE):
        fit = Fit.from_json(read_record(path))
        # Its own source may have wider bounds.
        fit = replace(fit, model=replace(fit.model, name=model.name))
        if not (fit.population and fit.population.sampling):
            return fit
        with np.load(draws) as arrays:
            return replace(fit, posterior=dict(arrays))
    fit = work()
    with suppress(OSError):  # fitting also works in a folder that cannot be written to
        work_folder(study_root())
        if fit.posterior:
            with atomic_path(draws) as scratch:
                np.savez(scratch, allow_pickle=False, **fit.posterior)
        write_record(path, fit.to_json())
    return fit
