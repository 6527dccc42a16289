"""Validating, auditing, recovering and simulating, for the commands and the Python API."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, get_args, overload

import pandas as pd

from cogsmith.checks.audit import Audit, audit_likelihood
from cogsmith.checks.recovery import Drawing, Recovery, recover_models
from cogsmith.checks.simulated_table import as_table
from cogsmith.checks.simulation import draw_parameters, simulate_cells
from cogsmith.console import progress, say
from cogsmith.data import sources, tables
from cogsmith.data.choice_files import is_choice_data, read_rates
from cogsmith.errors import CogsmithError
from cogsmith.executor import capacity, parallel_map
from cogsmith.fits.bounds import holding
from cogsmith.fits.comparison import compare
from cogsmith.fits.likelihood import bind
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit, Metric
from cogsmith.models import contract, plain_code
from cogsmith.models.catalog import find_model, is_composed
from cogsmith.models.contract import Bounds, Model, ModelError
from cogsmith.tasks.account import account_of, account_text, describe_data
from cogsmith.tasks.columns import SIMULATED_FROM
from cogsmith.tasks.ledger import Ledger, is_study
from cogsmith.tasks.splits import TooFewPeople
from cogsmith.tasks.task import GivenTask, Task, load_task

__all__ = ["audit", "compare", "recover", "simulate", "validate"]

Data: TypeAlias = str | Path | pd.DataFrame | None
GivenBounds: TypeAlias = Mapping[str, Sequence[float]] | None

_PILOT = 3  # participants, at most


@dataclass(frozen=True)
class Validation:
    summary: str
    n_expectations: int  # all of which held
    docs: Path | None  # the first page of the Data Docs
    notes: tuple[str, ...] = ()  # how the data was understood, and who or what was left out


def open_task(
    task: GivenTask, data: Data, shows_splits: bool = False, by: Sequence[str] = ()
) -> Task:
    """Loads a task, and says what was understood."""
    loaded = load_task(task, data, by=by)
    say(account_text(loaded))
    if shows_splits:
        say(f"  {loaded.describe_splits()}")
    return loaded


def ledger_here(task: GivenTask | pd.DataFrame, data: Data) -> Ledger | None:
    """The working folder's, if it is a study, for a built-in task or for rates that it holds."""
    if not isinstance(task, str | Path) or data is not None or not is_study(Path()):
        return None
    is_inside = Path(task).resolve().is_relative_to(Path.cwd().resolve())
    return Ledger(Path(), Path(task).stem) if is_inside else None


def validate(task: GivenTask, *, data: Data = None, docs: str | Path | None = None) -> Validation:
    """Checks a task's trials, a public dataset or a file of choice rates. Raises with every
    problem that it finds; Data Docs are written to `docs` either way."""
    folder = Path(docs) if docs else None
    page = folder / "index.html" if folder else None
    if not is_choice_data(task):
        loaded = load_task(task, data, folder, always_validate=True)
        loaded.require_sound_rules()
        notes = (*account_of(loaded), _splits_if_any(loaded, data))
        return Validation(describe_data(loaded), loaded.n_expectations, page, notes)
    if data is not None:
        raise CogsmithError(f"{task} is its own data; leave out --data.")
    if task not in sources.TIDIERS:
        return Validation(f"{task}: {len(read_rates(task)):,} problems", 0, None)
    from cogsmith.data.suites import validate_dataset

    n_held = validate_dataset(sources.folder_name(str(task)), sources.read_files(str(task)), folder)
    return Validation(f"{task}: {len(sources.load_dataset(str(task))):,} rows", n_held, page)


def _splits_if_any(task: Task, data: Data) -> str:
    """A pilot, or data that stands in for the task's own, need not fill the splits."""
    try:
        return task.describe_splits()
    except TooFewPeople as error:
        if data is None and len(task.participants()) > _PILOT:
            raise
        return f"Models can be fitted, but a search needs more people. {error}"


def with_bounds(models: Sequence[Model], bounds: GivenBounds) -> list[Model]:
    given: Bounds = {}
    for name, pair in (bounds or {}).items():
        if len(pair) != 2 or not (pair[0] < pair[1] and math.isfinite(pair[1] - pair[0])):
            raise CogsmithError(f"{name}'s bounds must be two finite numbers that rise.")
        given[name] = (float(pair[0]), float(pair[1]))
    if not given:
        return list(models)
    bounded = []
    known = set[str]()
    for model in models:
        with suppress(ModelError):  # it is reported when the model is used
            kind = plain_code if plain_code.is_plain(model.source) else contract
            known.update(kind.parameter_names(model.source))
            model = replace(model, source=kind.with_bounds(model.source, given))
        bounded.append(model)
    if known and (unknown := [name for name in given if name not in known]):
        raise CogsmithError(
            f"There are bounds for {unknown[0]}, but the parameters are {', '.join(sorted(known))}."
        )
    return bounded


@overload
def audit(
    task: GivenTask,
    function: str | Path,
    *,
    data: Data = ...,
    columns: Mapping[str, str] | None = ...,
    seed: int = ...,
    bounds: GivenBounds = ...,
) -> Audit: ...
@overload
def audit(
    task: GivenTask,
    function: list[str] | list[Path],
    *,
    data: Data = ...,
    columns: Mapping[str, str] | None = ...,
    seed: int = ...,
    bounds: GivenBounds = ...,
) -> list[Audit]: ...
def audit(
    task: GivenTask,
    function: str | Path | list[str] | list[Path],
    *,
    data: Data = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    bounds: GivenBounds = None,
) -> Audit | list[Audit]:
    """Tests a likelihood function in the paper's format for leaks and other faults.

    A list of functions gives a list, in which one that cannot be audited has an `error`.
    """
    seed = FitSettings.parse({"seed": seed}).seed
    loaded = open_task(task, data)
    names = [function] if isinstance(function, str | Path) else function
    models = with_bounds([find_model(loaded, name) for name in names], bounds)

    def audit_one(model: Model) -> Audit:
        try:
            assumed = plain_code.trial_ranges(model.source)
            ranged = replace(model, source=plain_code.with_bounds(model.source, assumed))
            found = audit_likelihood(bind(ranged, loaded, columns), loaded.participants(), seed)
        except CogsmithError as error:
            if isinstance(function, str | Path):
                raise CogsmithError(f"{function} cannot be audited: {error}") from None
            return Audit((), 0, 0, error=str(error))
        return replace(found, assumed=assumed)

    if isinstance(function, str | Path):
        return audit_one(models[0])
    audits = parallel_map(audit_one, models, capacity())
    return list(progress("auditing", audits, len(models), unit="function", leave=False))


def recover(
    task: GivenTask,
    *models: str | Path,
    data: Data = None,
    participants: int = 40,
    metric: Metric = "evidence",
    starts: int = 20,
    seed: int = 0,
    draw: Drawing = "population",
) -> Recovery:
    """Simulates from each model, and fits them all. Parameters are drawn from the population that
    fits the data or, with `draw="uniform"`, within their bounds."""
    if draw not in get_args(Drawing) or metric not in get_args(Metric):
        raise CogsmithError(
            f"`draw` is one of {get_args(Drawing)}; `metric`, of {get_args(Metric)}."
        )
    settings = FitSettings.parse({"starts": starts, "seed": seed})
    loaded = open_task(task, data)
    if participants < 3 or not models:
        raise CogsmithError("Recovery needs a model, and at least 3 participants.")
    chosen = [find_model(loaded, name) for name in models]
    people = loaded.participants()
    if draw == "population" and (ledger := loaded.ledger or ledger_here(task, data)):
        frozen = ledger.frozen()  # fitting a study's test participants would be a look at them
        people = [person for person in people if frozen.get(person.id) != "test"]
    return recover_models(loaded, chosen, people, participants, metric, settings, draw)


def simulate(
    task: GivenTask,
    model: str | Path,
    *,
    parameters: Mapping[str, Any] | pd.DataFrame | Fit | None = None,
    data: Data = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulated participants on the task's own trials, with a `true_` column for each parameter.

    Parameters come from a fit, or are given by name: one value, a list with one for each person,
    or values by id. Those not given are drawn uniformly.
    """
    seed = FitSettings.parse({"seed": seed}).seed
    loaded = open_task(task, data)
    chosen = find_model(loaded, model)
    if isinstance(parameters, Fit):
        values = {person.id: person.parameters for person in parameters.participants}
    else:
        drawn = draw_parameters(chosen, [person.id for person in loaded.participants()], seed)
        given = _for_each_person({} if parameters is None else parameters, list(drawn))
        values = {person: some | given[person] for person, some in drawn.items()}
    if is_composed(loaded, model):
        # The library's bounds follow the data's unit, which must not rule out a given value.
        bounds = holding(contract.bounds_of(chosen.source), values.values())
        chosen = replace(chosen, source=contract.with_bounds(chosen.source, bounds))
    trials, left_out = as_table(loaded, simulate_cells(loaded, chosen, values, seed))
    truth = pd.DataFrame(values).T.add_prefix("true_").reindex(trials.index)
    added = {SIMULATED_FROM: chosen.name, **{name: x.to_numpy() for name, x in truth.items()}}
    if left_out := [x for x in left_out if x not in added and not x.startswith("true_")]:
        say(
            f"Left out, as they may hold real responses: {tables.listed(left_out, 30)}. List "
            "those of the design under `carry`."
        )
    predicted = contract.as_predicted(chosen.source, loaded.layout)
    replayed = [step.name for step in loaded.spec.sees if step.simulate == "replay"]
    if not predicted.choices:
        replayed += [*(step.name for step in loaded.spec.choices), *loaded.spec.time_names.values()]
    elif unpredicted := set(loaded.layout.responses) - set(predicted.responses):
        say(f"Left empty, as they are not predicted: the {' and '.join(sorted(unpredicted))}.")
    if replayed:
        say(f"Replayed from the real data: {tables.listed(replayed)}.")
    return trials.assign(**added).reset_index(drop=True)


def _for_each_person(
    parameters: Mapping[str, Any] | pd.DataFrame, ids: list[str]
) -> dict[str, dict[str, float]]:
    table = pd.DataFrame(index=ids)
    for name, given in parameters.items():
        if isinstance(given, Mapping | pd.Series):
            given = pd.Series(given).rename(str)
            if odd := set(given.index) ^ set(ids):
                raise CogsmithError(
                    f"The values of {name} go by id, and {min(odd)} is not in both them and the "
                    "data. A list goes by the order of the participants."
                )
        try:
            table[name] = given
            table[name] = table[name].astype(float)
        except (TypeError, ValueError):
            raise CogsmithError(
                f"{name} needs one number, or one for each of the {len(ids)} participants."
            ) from None
    return {person: table.loc[person].to_dict() for person in ids}
