"""The part of an audit that holds for any response: is the result finite and the same each time,
and does every parameter matter?"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from cogsmith.checks.findings import EXACT, Finding, as_numbers
from cogsmith.fits.likelihood import Likelihood
from cogsmith.models.contract import ModelError
from cogsmith.tasks.layout import Floats, Trials

_PEOPLE, _POINTS = 4, 3  # how much is tried


def some_people(people: Sequence[Trials], rng: np.random.Generator) -> list[Trials]:
    return [people[i] for i in sorted(rng.permutation(len(people))[:_PEOPLE])]


def point_of(likelihood: Likelihood, unit: Floats) -> Floats:
    low, high = np.transpose([*likelihood.bounds.values()])
    return np.asarray(low + (high - low) * unit)


def on_whole_data(
    likelihood: Likelihood, people: Sequence[Trials], rng: np.random.Generator
) -> Iterator[Finding]:
    names = list(likelihood.bounds)
    effects = np.zeros(len(names))
    for person, _ in product(people, range(_POINTS)):
        rows, unit = likelihood.rows_of(person), rng.uniform(0.02, 0.98, len(names))
        units = [unit, *((unit + np.eye(len(names)) / 2) % 1).clip(0.02, 0.98), unit]
        points = [point_of(likelihood, x) for x in units]
        results = likelihood.evaluate([(rows, point) for point in points])
        if errors := [result for result in results if isinstance(result, str)]:
            raise ModelError("runtime", errors[0])
        first, *moved, again = values = as_numbers(results)
        if not np.isfinite(values).all():
            yield _not_finite(likelihood, person, rows, points[np.isfinite(values).argmin()])
            effects[:] = np.inf  # it cannot be told
        elif (gap := abs(again - first)) > EXACT:
            message = f"the same call gave {first:.6g} and then {again:.6g}"
            yield Finding("random", "", person.id, None, gap, message)
            effects[:] = np.inf
        else:
            effects = np.maximum(effects, np.abs(np.array(moved) - first))
    for name, effect in zip(names, effects, strict=True):
        if effect <= EXACT:
            message = f"moving {name} by half its range changes the result by at most {effect:.1g}"
            yield Finding("no effect", name, None, None, effect, message)


def _not_finite(likelihood: Likelihood, person: Trials, rows: Floats, point: Floats) -> Finding:
    low, high = 0, len(rows)  # the first `high` trials give a result that is not finite
    while high - low > 1:
        middle = (low + high) // 2
        [result] = likelihood.evaluate([(rows[:middle], point)])
        sound = isinstance(result, str) or np.isfinite(result)
        low, high = (middle, high) if sound else (low, middle)
    [result] = likelihood.evaluate([(rows[:high], point)])
    values = ", ".join(f"{n}={x:.3g}" for n, x in zip(likelihood.bounds, point, strict=True))
    return Finding(
        "not finite", "", person.id, high, np.inf, f"the result is {result} with {values}"
    )
