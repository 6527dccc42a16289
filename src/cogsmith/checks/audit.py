"""Tests a likelihood function by its behaviour alone.

If it is honest, cutting the data after a trial and before it gives two results whose difference
is that trial's -log p. Trying every option in that last trial gives its whole distribution, which
must sum to one, and must not move when something revealed afterwards is changed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from cogsmith.checks.audit_totals import check_total, settled_trials
from cogsmith.checks.findings import EXACT, Finding, LastTrial, as_numbers
from cogsmith.fits.likelihood import Likelihood
from cogsmith.models.contract import Bounds, ModelError
from cogsmith.tasks import columns
from cogsmith.tasks.layout import Floats, Layout, Trials
from cogsmith.tasks.steps import leaves

_PEOPLE, _TRIALS, _POINTS = 4, 12, 3  # how much is tried
_WHOLE = (1000, 200)  # trials whose total is checked: of the first person, and of the others


@dataclass(frozen=True)
class Audit:
    findings: tuple[Finding, ...]  # the largest of each kind and column
    n_trials: int  # that were tested for look-ahead
    n_sums: int  # of those, the ones whose probabilities could be summed
    assumed: Bounds = field(default_factory=dict)  # ranges that were tried, where none were given
    error: str | None = None  # why it could not be audited, or not in full

    def coverage(self) -> str:
        text = (
            f"{self.n_trials} trials were tested for look-ahead, and {self.n_sums} for their sums."
        )
        if not self.n_sums and not self.findings:
            text += " The function fails on shortened data, so its sums are unchecked."
        if self.assumed:
            ranges = ", ".join(
                f"{x} from {low:g} to {high:g}" for x, (low, high) in self.assumed.items()
            )
            text += f" With no bounds given, it tried {ranges}; --bounds sets others."
        return text

    def __str__(self) -> str:
        if self.error:
            return "\n".join([*map(str, self.findings), f"Not audited: {self.error}"])
        return "\n".join([*map(str, self.findings or ["No findings."]), self.coverage()])


@np.errstate(invalid="ignore")  # results that are not finite are findings
def audit_likelihood(likelihood: Likelihood, people: Sequence[Trials], seed: int = 0) -> Audit:
    spec = likelihood.task.spec
    taken = {int(x) for column in likelihood.columns.values() for x in column.places.flat}
    responses = [*spec.time_names.values(), *(step.name for step in spec.scales)]
    joint = [name for name in responses if likelihood.task.layout.field(name).offset in taken]
    if not spec.choices:
        return _unjudged(likelihood, responses[0], ())
    try:
        found = _audit_of_choices(likelihood, people, seed)
    except ModelError:
        if not joint:
            raise
        found = Audit((), 0, 0)
    # A time that the task file only lists as seen is no outcome, and may well be what is modelled.
    ahead = [finding.column for finding in found.findings if finding.kind == "look-ahead"]
    outcomes = [x for step in spec.sees if step.role for x in leaves(step.source)]
    outcomes += columns.named_like(columns.OUTCOME_NAMES, ahead)
    joint += [
        name for name in columns.named_like(columns.TIME_NAMES, ahead) if name not in outcomes
    ]
    return _unjudged(likelihood, joint[0], found.findings) if joint else found


def _unjudged(likelihood: Likelihood, name: str, findings: Sequence[Finding]) -> Audit:
    """Keeps the findings that are faults in a density too: it has no use for what comes after
    every response."""
    spec = likelihood.task.spec
    last = spec.trial.index(max([*spec.choices, *spec.scales], key=spec.trial.index))
    later = [x for step in spec.trial[last + 1 :] for x in leaves(step.source) if x != name]
    kept = [
        x for x in findings if x.kind == "random" or (x.kind == "look-ahead" and x.column in later)
    ]
    error = (
        f"it takes {name}, so it may be a joint density of several responses, which the audit "
        "cannot judge. Write it as a model: task.choose(diffusion(...)) for a choice with a "
        "`time`, or task.respond(normal(...)) for a rating."
    )
    return Audit(tuple(kept), 0, 0, error=error)


def _audit_of_choices(likelihood: Likelihood, people: Sequence[Trials], seed: int) -> Audit:
    rng, layout = np.random.default_rng(seed), likelihood.task.layout
    spec = likelihood.task.spec
    if any(step.asked_if and spec.asked_by(step)[1] in spec.choices for step in spec.choices):
        raise ModelError(
            "contract",
            "where one choice decides if another is asked, write a model with task.choose",
        )
    chosen = [people[i] for i in sorted(rng.permutation(len(people))[:_PEOPLE])]
    findings = list(_on_whole_data(likelihood, chosen, rng))
    n_trials = n_sums = 0
    if not any(finding.kind == "random" for finding in findings):  # or every difference is noise
        everything = np.concatenate([person.rows for person in people])
        for person in chosen:
            rows = likelihood.rows_of(person)
            for trial, settled in _trials_to_try(person, layout, rng):
                point = _point(likelihood, rng.uniform(0.1, 0.9, len(likelihood.bounds)))
                last = LastTrial(likelihood, person.id, rows[: trial + 1], point)
                if np.isnan(nlls := last.distribution()).any():
                    continue
                n_trials += 1
                findings += last.look_ahead(nlls, everything)
                if settled and np.isfinite(before := last.before()):
                    n_sums += 1
                    findings += last.total(nlls - before)
        if not findings and not n_trials:
            raise ModelError("runtime", "it fails whenever a choice in its data is changed")
        # Probabilities that do not sum to one would pass for an offset.
        explained = {"offset"} if any(f.kind in ("sum", "forced") for f in findings) else set()
        for person in chosen:
            point = _point(likelihood, rng.uniform(0.1, 0.9, len(likelihood.bounds)))
            found = check_total(likelihood, person, point, _WHOLE[person is not chosen[0]])
            findings += [finding for finding in found if finding.kind not in explained]
    largest = {(f.kind, f.column): f for f in sorted(findings, key=lambda f: f.size)}
    return Audit(tuple(largest[key] for key in sorted(largest)), n_trials, n_sums)


def _point(likelihood: Likelihood, unit: Floats) -> Floats:
    low, high = np.transpose([*likelihood.bounds.values()])
    return np.asarray(low + (high - low) * unit)


def _on_whole_data(
    likelihood: Likelihood, people: Sequence[Trials], rng: np.random.Generator
) -> Iterator[Finding]:
    names = list(likelihood.bounds)
    effects = np.zeros(len(names))
    for person, _ in product(people, range(_POINTS)):
        rows, unit = likelihood.rows_of(person), rng.uniform(0.02, 0.98, len(names))
        units = [unit, *((unit + np.eye(len(names)) / 2) % 1).clip(0.02, 0.98), unit]
        points = [_point(likelihood, x) for x in units]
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


def _trials_to_try(
    person: Trials, layout: Layout, rng: np.random.Generator
) -> list[tuple[int, bool]]:
    """Trials, each with whether it is settled."""
    settled = settled_trials(person, layout)
    starts = (0, *person.block_ends[:-1])
    edges = [*starts[:2], person.block_ends[0] - 1, len(person.rows) - 1]
    trials = {*edges, *settled[:3], *rng.permutation(settled)[:_TRIALS].tolist()}
    return [(trial, trial in settled) for trial in sorted(trials)]
