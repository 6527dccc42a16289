"""Gives fits their whole posterior, from which every interval, effect and reliability comes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from cogsmith.engine.bayes.prior import share_of_range
from cogsmith.fits import effects
from cogsmith.fits.chains import Target, start_of
from cogsmith.fits.chance import log_chance
from cogsmith.fits.convergence import LEAST_SIZE, Converged, converge, pooled
from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL, Quantity
from cogsmith.fits.population import Request, by_key, on_own_scale
from cogsmith.fits.result import Fit
from cogsmith.models.contract import ModelError
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats

KEPT_DRAWS = 10  # from each person's posterior, for predictive checks
_MOST_INTERPRETED = 10_000  # responses times parameters; this many take about an hour


def with_posterior(
    fits: Sequence[Fit],
    requests: Sequence[Request],
    cohort: Cohort,
    wanted: int = LEAST_SIZE,
    patience: float = 1,
) -> list[Fit]:
    """`fits` have their evidence. Several are a mixture, in which each person follows one.

    `wanted` is the least effective sample size. Raises ModelError if it cannot be reached.
    """
    requests = [replace(x, model=fit.model) for x, fit in zip(requests, fits, strict=True)]
    if not any(request.bounds for request in requests):
        return list(fits)
    for fit in fits:
        _require_speed(fit)
    belonging = softmax([fit.values("log_evidence") for fit in fits], axis=0)
    parts = zip(requests, fits, belonging, strict=True)
    starts = [start_of(request, cohort, fit, chances) for request, fit, chances in parts]
    target = Target(requests, cohort, log_chance(requests[0], cohort), starts)
    found = converge(target, wanted, patience)
    return [_estimated(fit, found, index) for index, fit in enumerate(fits)]


def _require_speed(fit: Fit) -> None:
    size = fit.values("n_choices").sum() * (1 + len(fit.participants[0].parameters))
    if not fit.compiled and size > _MOST_INTERPRETED:
        raise ModelError(
            "timeout",
            f"it runs interpreted, because Numba cannot type it ({fit.why_interpreted}), so its "
            "posterior would take hours. Write that line with numbers and NumPy arrays",
        )


def _estimated(fit: Fit, found: Converged, index: int) -> Fit:
    assert fit.population
    drawn, quantities, draws = found.populations[index], found.quantities[index], found.draws
    request, cohort = drawn.request, drawn.cohort
    is_mixture = len(found.populations) > 1
    followed = {"follow it": index} if is_mixture else {}
    shares = [
        Quantity("share", {"who": who}, pooled(draws["shares"])[:, place])
        for who, place in (followed | {"guess": -1}).items()
    ]
    population = replace(
        fit.population,
        parameters=effects.rows_of(quantities, ["mean", "spread"], LEVEL),
        effects=effects.effect_rows(quantities, len(cohort.ids)),
        trends=effects.trend_rows(drawn),
        reliability=effects.rows_of(quantities, ["reliability"], EFFECT_LEVEL),
        correlations=effects.rows_of(quantities, ["correlation"], EFFECT_LEVEL),
        shares=effects.rows_of(shares, ["share"], LEVEL),
        typical=effects.typical_of(drawn),
        sampling=found.sampling,
    )
    logits = draws[f"logits {index}"]
    shape = (*logits.shape[:3], len(request.bounds), len(cohort.levels))
    values = on_own_scale(request, share_of_range(logits).reshape(shape))
    flat = np.moveaxis(pooled(values), 0, -1)
    ends = np.moveaxis(np.quantile(flat, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=-1), 0, -1)
    some = flat[..., np.linspace(0, flat.shape[-1] - 1, KEPT_DRAWS).astype(int)]
    tables = [by_key(request, cohort, x) for x in (flat.mean(axis=-1, dtype=float), ends, some)]
    chances = draws["belonging"].mean(axis=(0, 1), dtype=float).T.tolist()
    people = tuple(
        replace(
            person,
            parameters=mean,
            intervals=interval,
            draws=kept,
            p_guessing=chance[-1],
            p_model=chance[index] if is_mixture else None,
        )
        for person, mean, interval, kept, chance in zip(
            fit.participants, *tables, chances, strict=True
        )
    )
    arrays = {
        "people": values,
        "log_likelihood": draws[f"log_likelihoods {index}"],
        **{name: draws[name] for name in ("diverging", "energy", "n_steps", "step_size")},
        **_arrays_of([*quantities, *shares], len(logits)),
    }
    return replace(fit, participants=people, population=population, posterior=arrays)


def _arrays_of(quantities: Sequence[Quantity], n_chains: int) -> dict[str, Floats]:
    """`population_KIND` is (chains, draws, quantities), and `KIND_of` has their labels."""
    arrays: dict[str, Any] = {}
    for kind in dict.fromkeys(x.kind for x in quantities):
        own = [x for x in quantities if x.kind == kind]
        table = np.column_stack([x.draws for x in own]).astype(np.float32)
        arrays[f"population_{kind}"] = table.reshape(n_chains, -1, len(own))
        arrays[f"{kind}_of"] = np.array([x.label for x in own])
    return arrays


def without_estimates(fit: Fit, error: ModelError) -> Fit:
    """Its scores stand, as they never rested on the posterior."""
    people = tuple(
        replace(x, parameters=x.best_point, maximum_likelihood=None) for x in fit.participants
    )
    return replace(fit, participants=people, refusal=str(error), notes=(*fit.notes, str(error)))
