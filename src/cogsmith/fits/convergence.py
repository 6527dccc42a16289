"""Samples until everything that is reported has converged, or else says why it cannot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cogsmith.console import progress
from cogsmith.engine.bayes.diagnostics import diagnose
from cogsmith.engine.bayes.nuts import Effort
from cogsmith.engine.sandbox.client import run_in_sandbox
from cogsmith.executor import compute, parallel_map
from cogsmith.fits.chains import Draws, Target, run_chains
from cogsmith.fits.effects import Drawn, Quantity, quantities_of
from cogsmith.fits.population import trials_by_level
from cogsmith.fits.result import Row
from cogsmith.models.contract import ModelError
from cogsmith.storage import seed_from
from cogsmith.tasks.layout import Floats

N_CHAINS = 4
LEAST_SIZE = 400  # effective draws
MOST_R_HAT = 1.01
MOST_DIVERGENT = 0.005  # of the draws
_SOME_DIVERGENT = 0.001  # enough to take smaller steps, if there must be another round
_PILOT = Effort(70, 60, 0.8)  # it finds where the posterior lies, and is not kept
_WARM_UP = 80
_FIRST_DRAWS = 1.5  # in each chain, for each effective draw that is wanted
_ACCEPTANCES = (0.8, 0.92, 0.98)  # in turn, while chains diverge or stick
_HOPELESS = 3  # times the steps that are left, as the need that is foreseen
_SLOW = 5  # a shortfall at which a parameter is sampled another way
_STUCK = 1.15  # an R-hat at which the draws so far are dropped
_MOST_KEPT = 4  # times the first round's draws; beyond that they are thinned
_MOST_STEPS = 5000  # gradients, for each effective draw that is wanted
_MOST_GROWTH = 1.5  # of the draws in a round, since one long excursion can swell the shortfall
_MOST_ROUNDS = 16
_TRADE_OFF = 0.3  # a correlation

_Diagnosed = tuple[int, str | None, Floats]  # a model, its parameter, and `diagnose`'s figures

_SWEEPS = (1, 2, 4, 8)  # in turn, for whoever still falls short
_MOST_LOGITS = 32  # of a person; with more, hardly a jump is taken
_PEOPLE_IN_JOB = 8


@dataclass(frozen=True)
class Converged:
    draws: Draws
    populations: list[Drawn]  # for each model
    quantities: list[list[Quantity]]
    sampling: Row


@dataclass(frozen=True)
class _Worst:
    """Of everything that was diagnosed."""

    r_hat: float
    size: float
    shortfall: float  # roughly, how many times the draws would do
    model: int  # whose quantity is furthest from converging
    parameter: str | None


def converge(target: Target, wanted: int, patience: float) -> Converged:
    """Raises ModelError. The limit, which `patience` scales, counts steps and not seconds."""
    target = target.centred_on(run_chains(target, 1, _PILOT, 1, "finding the posterior"))
    first = 2 * math.ceil(_FIRST_DRAWS * wanted / 2)
    n_new, thinning, caution, n_steps = first, 1, 0, 0.0
    draws: Draws = {}
    for number in range(1, _MOST_ROUNDS + 1):
        effort = Effort(_WARM_UP * (1 + caution), n_new * thinning, _ACCEPTANCES[caution])
        stage = "sampling" if number == 1 else f"sampling longer ({number})"
        new = run_chains(target, N_CHAINS, effort, thinning, stage)
        n_steps += new["n_steps"].sum()
        draws = {x: np.concatenate([draws[x], new[x]], axis=1) for x in draws} if draws else new
        populations = [_population(target, draws, index) for index in range(len(target.starts))]
        quantities = list(map(quantities_of, populations))
        n_kept = draws["n_steps"].shape[1]
        divergent = draws["diverging"].mean() / thinning
        diagnosed = _of_populations(draws, quantities)
        if _worst(diagnosed, wanted).shortfall <= 1 and divergent <= MOST_DIVERGENT:
            diagnosed += _of_people(draws, populations, wanted)
        worst = _worst(diagnosed, wanted)
        shortfall = worst.shortfall
        if shortfall <= 1 and divergent <= MOST_DIVERGENT:
            sampling = {"chains": N_CHAINS, "draws": n_kept, "r_hat": worst.r_hat}
            sampling |= {"ess": worst.size, "divergences": int(draws["diverging"].sum())}
            return Converged(draws, populations, quantities, sampling)
        refusal = partial(_refusal, target, draws, worst, wanted, divergent)
        steps_left = patience * _MOST_STEPS * wanted - n_steps
        steps_so_far = draws["n_steps"].sum()
        if steps_left < steps_so_far / 4:
            raise refusal()
        target = target.centred_on(draws)
        looser = shortfall > _SLOW and target.loosened(worst.model, worst.parameter)
        is_rough = divergent > MOST_DIVERGENT or (worst.r_hat > _STUCK and not looser)
        starts_afresh = looser or (is_rough and caution + 1 < len(_ACCEPTANCES))
        if is_rough or (divergent > _SOME_DIVERGENT and not caution):
            caution = min(caution + 1, len(_ACCEPTANCES) - 1)
        if starts_afresh:
            target, draws, n_new, thinning = looser or target, {}, 2 * first, 1
            continue
        if divergent > MOST_DIVERGENT or (shortfall - 1) * steps_so_far > _HOPELESS * steps_left:
            raise refusal()
        growth = min(max(1.3 * shortfall - 1, 0.5), _MOST_GROWTH, steps_left / steps_so_far)
        while n_kept * (1 + growth) > _MOST_KEPT * first:
            draws, thinning, n_kept = _thinned(draws), 2 * thinning, n_kept // 2
        n_new = math.ceil(n_kept * growth)
    raise refusal()


def _thinned(draws: Draws) -> Draws:
    end = draws["n_steps"].shape[1] // 2 * 2
    counts = {x: draws[x][:, :end:2] + draws[x][:, 1:end:2] for x in ("n_steps", "diverging")}
    return {name: values[:, :end:2] for name, values in draws.items()} | counts


def pooled(values: Floats) -> Floats:
    """With the chains one after another."""
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def _population(target: Target, draws: Draws, index: int) -> Drawn:
    hierarchy = target.starts[index].hierarchy
    names = ("vector", "spreads", "fractions", "triangles")
    vector, *others = (pooled(draws[f"{name} {index}"]) for name in names)
    return Drawn(target.requests[index], target.cohort, hierarchy, hierarchy.parts(vector), *others)


def _of_populations(draws: Draws, quantities: Sequence[Sequence[Quantity]]) -> list[_Diagnosed]:
    shape = draws["n_steps"].shape
    found: list[_Diagnosed] = [(0, None, x) for x in diagnose(draws["shares"]).T]
    for index, own in enumerate(quantities):
        moving = [x for x in own if np.ptp(x.draws)]  # a shared parameter's spread is always 0
        columns = diagnose(np.column_stack([x.draws for x in moving]).reshape(*shape, -1)).T
        found += [(index, x.of["parameter"], y) for x, y in zip(moving, columns, strict=True)]
    return found


def _of_people(draws: Draws, populations: Sequence[Drawn], wanted: int) -> list[_Diagnosed]:
    found: list[_Diagnosed] = []
    for index, drawn in enumerate(populations):
        arrays = draws[f"logits {index}"], draws[f"log_likelihoods {index}"]
        rows = settle_people(drawn, *arrays, wanted)
        by_parameter = rows.reshape(*rows.shape[:2], len(drawn.names), -1).transpose(2, 1, 3, 0)
        for name, own in zip(drawn.names, by_parameter, strict=True):
            found += [(index, name, x) for x in own.reshape(-1, 3)]
    return found


def settle_people(drawn: Drawn, logits: Floats, log_likelihoods: Floats, wanted: int) -> Floats:
    """A large sample always has someone whose chain mixes slowly. Jumps for them alone cost far
    less than longer chains for everyone.

    Changes the two arrays, which are (chains, draws, people, ...). Returns `diagnose`'s rows for
    each person and logit."""

    def diagnosed(people: Sequence[int]) -> Floats:
        own = logits[:, :, people].reshape(*logits.shape[:2], -1)
        return diagnose(own).reshape(3, len(people), -1)

    found = diagnosed(range(logits.shape[2]))
    for n_sweeps in _SWEEPS if 0 < drawn.hierarchy.n_standard <= _MOST_LOGITS else ():
        if not (slow := np.flatnonzero(_shortfalls(found, wanted).max(axis=1) > 1).tolist()):
            break
        _jump(drawn, slow, logits, log_likelihoods, n_sweeps)
        found[:, slow] = diagnosed(slow)
    return found


def _jump(
    drawn: Drawn, people: Sequence[int], logits: Floats, log_likelihoods: Floats, n_sweeps: int
) -> None:
    request, cohort = drawn.request, drawn.cohort
    settings, trials = request.settings, trials_by_level(cohort)
    correlations = drawn.correlations()
    correlations += 1e-6 * np.eye(correlations.shape[1])  # they were kept in single precision
    job = {
        "kind": "jump",
        "source": request.model.source,
        "layout": request.layout.to_json(),
        "varies": drawn.varies.tolist(),
        "correlations": correlations,
        "n_sweeps": n_sweeps,
    }
    arrays = {"logits": logits, "log_likelihoods": log_likelihoods}

    def record(person: int) -> dict[str, Any]:
        own = {name: pooled(x[:, :, person]) for name, x in arrays.items()}
        own["means"], own["scales"] = drawn.prior_of(person)
        seed = seed_from(settings.seed, cohort.ids[person], len(correlations), n_sweeps)
        return {"levels": trials[person], "seed": seed} | own

    def run(some: Sequence[int]) -> int:
        seconds = n_sweeps * settings.seconds_for(len(some) * len(cohort.levels))
        megabytes = settings.megabytes + (8 * correlations.nbytes >> 20)
        own = job | {"people": list(map(record, some))}
        answers = compute(run_in_sandbox, own, seconds, megabytes)["people"]
        for person, answer in zip(some, answers, strict=True):
            for name, values in arrays.items():
                values[:, :, person] = answer[name].reshape(values[:, :, 0].shape)
        return len(some)

    shares = [people[x : x + _PEOPLE_IN_JOB] for x in range(0, len(people), _PEOPLE_IN_JOB)]
    description = f"{request.model.name}: more draws for some people"
    with progress(description, total=len(people), unit="person", leave=False, delay=1) as bar:
        for count in parallel_map(run, shares, settings.workers):
            bar.update(count)


def _r_hats_and_sizes(rows: Floats) -> tuple[Floats, Floats]:
    """From `diagnose`'s. Draws that never move count as far from converged."""
    return np.nan_to_num(rows[0], nan=10), np.nan_to_num(np.fmin(*rows[1:]), nan=1)


def _shortfalls(rows: Floats, wanted: int) -> Floats:
    """Above 1 for whatever has not converged."""
    r_hats, sizes = _r_hats_and_sizes(rows)
    return np.asarray(np.maximum(wanted / sizes, (r_hats - 1) / (MOST_R_HAT - 1)))


def _worst(diagnosed: Sequence[_Diagnosed], wanted: int) -> _Worst:
    rows = np.transpose([figures for *_, figures in diagnosed])
    r_hats, sizes = _r_hats_and_sizes(rows)
    shortfalls = _shortfalls(rows, wanted)
    model, parameter, _ = diagnosed[int(shortfalls.argmax())]
    return _Worst(float(r_hats.max()), float(sizes.min()), shortfalls.max(), model, parameter)


def _refusal(
    target: Target, draws: Draws, worst: _Worst, wanted: int, divergent: float
) -> ModelError:
    faults = [f"R-hat is {worst.r_hat:.3f}, above {MOST_R_HAT}"] * (worst.r_hat > MOST_R_HAT)
    faults += [f"{worst.size:.0f} draws are effective, of {wanted} needed"] * (worst.size < wanted)
    faults += [f"{divergent:.1%} of the draws diverged"] * bool(divergent > MOST_DIVERGENT)
    request = target.requests[worst.model]
    names = list(request.bounds)
    logits = pooled(draws[f"logits {worst.model}"])
    logits = logits.reshape(*logits.shape[:2], len(names), -1).transpose(1, 3, 2, 0)
    gaps = logits - logits.mean(axis=3, keepdims=True)
    gaps /= np.linalg.norm(gaps, axis=3, keepdims=True) + 1e-30
    trades = np.abs(gaps @ gaps.mT).mean(axis=(0, 1)) - np.eye(len(names))
    index = names.index(worst.parameter) if worst.parameter else int(trades.max(axis=1).argmax())
    name = names[index]
    closest = np.argsort(-trades[index])[:2]
    cause = f"The data say too little about {name}, or the predictions jump with it."
    if partners := " and ".join(names[x] for x in closest if trades[index, x] > _TRADE_OFF):
        cause = f"{name} trades off with {partners}, so the data cannot tell them apart."
    if len(target.requests) > 1:
        cause = f"Too few people may follow {request.model.name}, or the models be alike. {cause}"
    low, high = request.bounds[name]
    value = low + (high - low) / (1 + np.exp(-np.median(logits[:, :, index])))
    is_shared = name in request.shared_names
    sharing = "" if is_shared else f", or give everyone one value with --shared {name}"
    return ModelError(
        "convergence",
        f"its posterior did not converge ({'; '.join(faults)}), so it has no estimates. {cause} "
        f"Hold it at a value that you can defend, such as --fix {name}={value:.2g}{sharing}",
    )
