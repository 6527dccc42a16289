"""The work of `audit`, `recover` and `simulate`, once their task is open."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.checks.audit import audit_likelihood
from cogsmith.checks.findings import Audit
from cogsmith.checks.simulated_table import as_table
from cogsmith.checks.simulation import possible_draws, simulate_cells
from cogsmith.console import say
from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.fits.bounds import holding
from cogsmith.fits.likelihood import bind
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits, the_only
from cogsmith.models import contract, plain_code
from cogsmith.models.catalog import GivenModel, find_model, is_composed
from cogsmith.models.contract import Model, ModelError, failure_of
from cogsmith.tasks.cohort import whole_sittings
from cogsmith.tasks.columns import SIMULATED_FROM
from cogsmith.tasks.measures import with_measures
from cogsmith.tasks.task import Task


def audit_function(model: Model, task: Task, columns: Mapping[str, str] | None, seed: int) -> Audit:
    """Where it states no bounds, likely ones are tried."""
    assumed = plain_code.trial_ranges(model.source)
    ranged = replace(model, source=plain_code.with_bounds(model.source, assumed))
    found = audit_likelihood(bind(ranged, task, columns), task.participants(), seed)
    return replace(found, assumed=assumed)


def require_sound(model: Model, plan: Plan) -> None:
    """A function in the paper's format is fitted only if it passes its audit."""
    try:
        if not plain_code.is_plain(model.source):
            return
        result = audit_likelihood(bind(model, plan.task, plan.columns), plan.people)
    except ModelError as error:
        raise failure_of(model, error) from None
    # An idle parameter only costs the model BIC, and the fit reports it.
    if serious := [str(finding) for finding in result.findings if finding.kind != "no effect"]:
        raise CogsmithError("\n  ".join([f"{model.name} failed its audit:", *serious]))
    if not plan.task.spec.choices:
        raise CogsmithError(
            f"{model.name} cannot be fitted: its score need not compare with a model's. Write it "
            "as a model that calls task.respond."
        )
    if result.error:
        raise CogsmithError(f"{model.name} cannot be fitted: {result.error}")
    say(f"{model.name}: {result.coverage()}")


def simulated_table(
    task: Task,
    name: GivenModel,
    parameters: Mapping[str, Any] | pd.DataFrame | Fit | Fits,
    seed: int,
) -> pd.DataFrame:
    model = find_model(task, name)
    if isinstance(parameters, Fit | Fits):
        fit = the_only(parameters)
        values = {person.id: person.parameters for person in fit.participants}
        if fit.plan and fit.plan.cohort.slopes:
            task = with_measures(task, fit.plan.settings.formulas).task
            model = fit.model
    else:
        values = _drawn_unless_given(task, model, parameters, seed)
    if is_composed(task, name):
        # The library's bounds follow the data's unit, which must not rule out a given value.
        bounds = holding(contract.bounds_of(model.source), values.values())
        model = replace(model, source=contract.with_bounds(model.source, bounds))
    trials, left_out = as_table(task, simulate_cells(task, model, values, seed))
    truth = pd.DataFrame(values).T.add_prefix("true_").reindex(trials.index)
    added = {SIMULATED_FROM: model.name, **{key: x.to_numpy() for key, x in truth.items()}}
    if left_out := [x for x in left_out if x not in added and not x.startswith("true_")]:
        say(
            f"Left out, as they may hold real responses: {tables.listed(left_out, 30)}. List "
            "those of the design under `carry`."
        )
    predicted = contract.as_predicted(model.source, task.layout)
    replayed = [step.name for step in task.spec.sees if step.simulate == "replay"]
    if not predicted.choices:
        replayed += [*(step.name for step in task.spec.choices), *task.spec.time_names.values()]
    elif unpredicted := set(task.layout.responses) - set(predicted.responses):
        say(f"Left empty, as they are not predicted: the {' and '.join(sorted(unpredicted))}.")
    if replayed:
        say(f"Replayed from the real data: {tables.listed(replayed)}.")
    return trials.assign(**added).reset_index(drop=True)


def _drawn_unless_given(
    task: Task, model: Model, parameters: Mapping[str, Any] | pd.DataFrame, seed: int
) -> dict[str, dict[str, float]]:
    """Uniformly within the bounds."""
    rng, bounds = np.random.default_rng(seed), contract.bounds_of(model.source)
    sittings = whole_sittings(task, task.participants())
    ids = [sitting.person for sitting in sittings]
    given = _for_each_person(parameters, ids)

    def draw(index: int) -> dict[str, float]:
        return {name: rng.uniform(*pair) for name, pair in bounds.items()} | given[ids[index]]

    # What is given may lie beyond the bounds, which the caller then widens or refuses.
    roomy = {x: (-1e300, 1e300) for x in bounds if x in given[ids[0]]}
    model = replace(model, source=contract.with_bounds(model.source, roomy))
    drawn = possible_draws(model, task.layout, [[x] for x in sittings], draw)
    return dict(zip(ids, drawn, strict=True))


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
