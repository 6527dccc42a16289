"""Whether simulated participants give back their parameters and their model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from cogsmith.checks.curves import StoredFrame
from cogsmith.checks.simulation import (
    possible_draws,
    require_simulation,
    simulate_sittings,
    taken_evenly,
)
from cogsmith.console import progress, say
from cogsmith.engine.bayes.prior import by_logit, share_of_range
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits.comparison import responses_in_common, shared_wins
from cogsmith.fits.fit import fit
from cogsmith.fits.people import FitSettings, committed_probabilities
from cogsmith.fits.plan import Plan, require_different_names
from cogsmith.fits.population import Request, solve
from cogsmith.fits.posterior import with_posterior
from cogsmith.fits.scores import SCORES, in_sample
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.storage import seed_from
from cogsmith.tasks.cohort import Cohort, cohort_of, key_of
from cogsmith.tasks.layout import Floats, Layout, Trials
from cogsmith.tasks.task import Task

_PATIENCE = 0.1  # a check gets this share of the steps that a fit may take

Drawing = Literal["population", "uniform"]
Source = Mapping[str, Any]  # a population of logits, as in `Population.typical`
Truth = dict[str, float]  # one person's parameters, named as in a fit


_Square = Annotated[
    pd.DataFrame,
    PlainValidator(lambda x: pd.DataFrame.from_dict(x, "tight")),
    PlainSerializer(lambda x: x.to_dict("tight")),
]


@dataclass(frozen=True, repr=False)
class Recovery:
    # model, participant, parameter, true, fitted; and after population fits, low and high
    parameters: StoredFrame
    confusion: _Square  # of each row's simulated participants, the share that a column wins
    winners: dict[str, str] = field(default_factory=dict)  # over all of each model's participants
    refusals: dict[str, str] = field(default_factory=dict)  # why a model has no intervals

    def __repr__(self) -> str:
        return f"{self.agreement().round(2)}\n\n{self.confusion.round(2)}"

    def agreement(self) -> pd.DataFrame:
        """For each parameter: the correlation of true and fitted, the bias and the error; and how
        often any interval holds the true value."""
        rows = []
        for (model, name), part in self.parameters.groupby(["model", "parameter"], sort=False):
            misses = part["fitted"] - part["true"]
            varies = part[["true", "fitted"]].nunique().min() > 1
            r = part["true"].corr(part["fitted"]) if varies else np.nan
            rows.append([model, name, r, misses.mean(), (misses**2).mean() ** 0.5])
            if "low" in part:
                is_inside = part["true"].between(part["low"], part["high"])
                rows[-1].append(is_inside.where(part["low"].notna()).astype(float).mean())
        columns = ["model", "parameter", "r", "bias", "rmse"]
        columns += ["covered"] if "low" in self.parameters else []
        return pd.DataFrame(rows, columns=columns)


def recover_models(
    task: Task,
    models: Sequence[Model],
    people: Sequence[Trials],
    count: int,
    metric: str,
    fitting: FitSettings,
    draw: Drawing = "population",
    intervals: bool = True,
) -> Recovery:
    """Simulates `count` participants from each model on these people's trials, and fits every
    model to each. Parameters come from the population that fits these people, or are uniform."""
    if draw not in get_args(Drawing):
        raise CogsmithError(f"`draw` is one of {get_args(Drawing)}.")
    if count < 3 or not models:
        raise CogsmithError("Recovery needs a model, and at least 3 participants.")
    require_simulation(task)
    require_different_names(models)
    responses_in_common(models, task.layout)
    cohort = cohort_of(task, people)
    plan = Plan(task.layout, cohort, fitting, source=task)
    sources = [
        solve(x, cohort, scores_people=False).typical(cohort) if draw == "population" else None
        for x in map(plan.request, models)
    ]
    sampled = [model.name for model in models if intervals]
    return recover_from(plan, dict(zip(models, sources, strict=True)), count, metric, sampled)


def recover_from(
    plan: Plan,
    sources: Mapping[Model, Source | None],
    count: int,
    metric: str,
    sampled: Collection[str],
) -> Recovery:
    """Each model's people are drawn from its source, or else uniformly. In a population fit, the
    `sampled` models get a posterior on their own people."""
    names = [model.name for model in sources]
    rows = []
    shares = []
    winners = {}
    refusals = {}
    has_population = SCORES[metric].needs_population
    for model, source in progress("recovering", sources.items(), unit="model", leave=False):
        name, request = model.name, plan.request(model)
        simulated, truths = _simulated(plan.task, plan.cohort, request, source, count)
        again = Plan(plan.layout, simulated, plan.fitting, has_population, settings=plan.settings)
        fits = list(parallel_map(partial(fit, plan=again), sources))
        own = fits[names.index(name)]
        if name in sampled and own.population:
            try:
                [own] = with_posterior([own], [request], simulated, patience=_PATIENCE)
            except ModelError:
                refusals[name] = "its posterior did not converge in time, so it has EM's estimates"
                say(f"{name}, on its own simulated people: {refusals[name]}.")
        for person, truth in zip(own.participants, truths, strict=True):
            for key, value in person.parameters.items():
                row = {"model": name, "participant": person.id, "parameter": key}
                ends = zip(("low", "high"), (person.intervals or {}).get(key, ()), strict=False)
                rows.append({**row, "true": truth[key], "fitted": value, **dict(ends)})
        scores = np.column_stack([x.values(in_sample(metric)) for x in fits])
        shares.append(shared_wins(scores).mean(axis=0))
        winners[name] = names[scores.mean(axis=0).argmin()]
    columns = ["model", "participant", "parameter", "true", "fitted"]
    return Recovery(
        pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns),
        pd.DataFrame(
            shares, pd.Index(names, name="simulated from"), pd.Index(names, name="fits best")
        ),
        winners,
        refusals,
    )


def _simulated(
    task: Task, cohort: Cohort, request: Request, source: Source | None, count: int
) -> tuple[Cohort, list[Truth]]:
    """Each has the trials and covariates of a real person, who are taken evenly and in turn."""
    n_real = len(cohort.ids)
    originals = taken_evenly(count, n_real)
    rng = np.random.default_rng(seed_from(request.settings.seed, request.model.name))
    real = list(cohort.by_person().values())

    def draw(index: int) -> Truth:
        return _drawn(request, cohort, source, cohort.design.values[originals[index]], rng)

    truths = possible_draws(request.model, task.layout, [real[x] for x in originals], draw)
    ids = [f"simulated {number}" for number in range(1, count + 1)]
    names = contract.parameter_names(request.model.source)
    sittings = []
    # In rounds, so that two people on the same trials do not get the same outcomes.
    for first in range(0, count, n_real):
        some = range(first, min(count, first + n_real))
        parts = [(index, sitting) for index in some for sitting in real[originals[index]]]
        points = [sitting.point(truths[index], names) for index, sitting in parts]
        seed = int(rng.integers(2**31))
        twins = simulate_sittings(task, request.model, [x for _, x in parts], points, seed)
        for (index, sitting), twin in zip(parts, twins, strict=True):
            trials = replace(twin, id=key_of(ids[index], sitting.level))
            sittings.append(replace(sitting, person=ids[index], trials=trials))
    known = cohort.known.iloc[originals].set_axis(ids)
    design = cohort.design.of_people(originals)
    return replace(cohort, sittings=tuple(sittings), known=known, design=design), truths


def _drawn(
    request: Request, cohort: Cohort, source: Source | None, rows: Floats, rng: np.random.Generator
) -> Truth:
    bounds, levels = request.bounds, cohort.levels
    shares = rng.uniform(size=(len(bounds), len(levels)))
    if source and bounds:
        [means] = by_logit(rows[None], np.array(source["coefficients"]))
        logits = rng.multivariate_normal(means, source["covariance"])
        shares = share_of_range(logits).reshape(shares.shape)
    return {
        name if name in request.shared else key_of(name, level): float(low + (high - low) * share)
        for (name, (low, high)), own in zip(bounds.items(), shares, strict=True)
        for level, share in zip(levels, own, strict=True)
    }


def look_ahead(
    model: Model, layout: Layout, person: Trials, parameters: Mapping[str, float], seed: int = 0
) -> float:
    """The most that any earlier prediction moves when the later trials are replaced by others.

    The contract should make it zero. Each run has a fresh process, so nothing is carried over.
    """
    rng, n_trials, largest = np.random.default_rng(seed), len(person.rows), 0.0
    original = committed_probabilities(model, layout, person, parameters)
    for cut in sorted({max(1, n_trials * quarter // 4) for quarter in (0, 1, 2, 3)}):
        rows = person.rows.copy()
        rows[cut:] = person.rows[rng.integers(0, n_trials, n_trials - cut)]
        changed = committed_probabilities(model, layout, replace(person, rows=rows), parameters)
        n_earlier = cut * len(original) // n_trials
        first, second = (np.nan_to_num(np.concatenate(x[:n_earlier])) for x in (original, changed))
        largest = max(largest, float(np.abs(first - second).max()))
    return largest
