"""Keeps finished fits, so that none is computed twice and a search that was killed goes on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np

from cogsmith.code_hashes import package_hash
from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Fit
from cogsmith.models.contract import ModelError
from cogsmith.storage import (
    WORK,
    atomic_path,
    fingerprint,
    read_record,
    study_root,
    work_folder,
    write_record,
)

Result = TypeVar("Result", Fit, list[Any])
_DAMAGE = (CogsmithError, OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile)
_OF_THE_MACHINE = ("timeout", "crash", "memory")  # failures that may not happen again


def recalled(inputs: object, work: Callable[[], Result]) -> Result:
    """A fit, a list of plain values, or the ModelError that the work ends in. `inputs` holds, as
    plain values, all that it depends on besides the software."""
    key = fingerprint(inputs, package_hash(), _libraries())
    path = study_root() / WORK / "fitted" / f"{key}.json"
    outcome: Any = None
    with suppress(*_DAMAGE):  # what was cleared away or damaged is fitted again
        outcome = _read(path)
    if outcome is None:
        try:
            outcome = work()
        except ModelError as error:
            if error.kind in _OF_THE_MACHINE:
                raise
            outcome = error
        with suppress(OSError):  # fitting also works in a folder that cannot be written to
            _write(path, outcome)
    if isinstance(outcome, ModelError):
        raise outcome
    return outcome


@cache
def _libraries() -> list[str]:
    return [version(name) for name in ("numpy", "scipy", "numba", "nutpie")]


def _read(path: Path) -> Any:
    record = read_record(path)
    if "failure" in record:
        return ModelError(*record["failure"])
    if "values" in record:
        return record["values"]
    fit = Fit.from_json(record)
    if not (fit.population and fit.population.sampling):
        return fit
    with np.load(path.with_suffix(".npz")) as arrays:
        return replace(fit, posterior=dict(arrays))


def _write(path: Path, outcome: Fit | list[Any] | ModelError) -> None:
    work_folder(study_root())
    if isinstance(outcome, ModelError):
        write_record(path, {"failure": [outcome.kind, outcome.reason]})
    elif isinstance(outcome, list):
        write_record(path, {"values": outcome})
    else:
        if outcome.posterior:
            with atomic_path(path.with_suffix(".npz")) as scratch:
                np.savez(scratch, allow_pickle=False, **outcome.posterior)
        write_record(path, outcome.to_json())
