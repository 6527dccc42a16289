"""Tests a likelihood function by its behaviour alone.

If it is honest, cutting the data after a trial and before it gives two results whose difference
is that trial's -log p. Trying every option in that last trial gives its whole distribution, which
must sum to one, and must not move when something revealed afterwards is changed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from cogsmith.models.contract import ModelError
from cogsmith.models.paper_format.likelihood import Likelihood
from cogsmith.tasks.layout import Field, Floats, Layout, Trials
from cogsmith.tasks.task_file import leaves

_PEOPLE, _TRIALS, _POINTS = 4, 12, 3  # how much is tried
_EXACT = 1e-6  # of a log-likelihood
# Room for an epsilon or clipping, in a sum of probabilities and in one probability.
_SUM_TOLERANCE, _SHIFT_TOLERANCE = 0.02, 0.005


@dataclass(frozen=True)
class Finding:
    kind: str  # look-ahead, sum, forced, no effect, random or not finite
    column: str  # or the parameter
    participant: str | None
    trial: int | None  # from 1, among the participant's trials that have every response
    size: float
    message: str

    def __str__(self) -> str:
        place = [f"participant {self.participant}"] * bool(self.participant)
        place += [f"trial {self.trial}"] * bool(self.trial)
        return f"{', '.join([self.kind, *place])}: {self.message}."


@dataclass(frozen=True)
class Audit:
    findings: tuple[Finding, ...]  # the largest of each kind and column
    n_trials: int  # that were tested for look-ahead
    n_sums: int  # of those, the ones whose probabilities could be summed

    def coverage(self) -> str:
        text = (
            f"{self.n_trials} trials were tested for look-ahead, and {self.n_sums} for their sums."
        )
        unable = " The function fails on shortened data, so its sums are unchecked."
        return text + unable * (not self.n_sums and not self.findings)


def audit_likelihood(likelihood: Likelihood, people: Sequence[Trials], seed: int = 0) -> Audit:
    rng, layout = np.random.default_rng(seed), likelihood.task.layout
    chosen = [people[i] for i in sorted(rng.permutation(len(people))[:_PEOPLE])]
    findings = list(_on_whole_data(likelihood, chosen, rng))
    n_trials = n_sums = 0
    if not any(finding.kind == "random" for finding in findings):  # or every difference is noise
        everything = np.concatenate([person.rows for person in people])
        for person in chosen:
            rows = likelihood.rows_of(person)
            for trial, settled in _trials_to_try(person, layout, rng):
                point = _point(likelihood, rng.uniform(0.1, 0.9, len(likelihood.bounds)))
                last = _LastTrial(likelihood, person.id, rows[: trial + 1], point)
                if np.isnan(nlls := last.distribution()).any():
                    continue
                n_trials += 1
                findings += last.look_ahead(nlls, everything)
                if settled and np.isfinite(before := last.before()):
                    n_sums += 1
                    findings += last.total(nlls - before)
    if not findings and not n_trials:
        raise ModelError("runtime", "it fails whenever a choice in its data is changed")
    largest = {(f.kind, f.column): f for f in sorted(findings, key=lambda f: f.size)}
    return Audit(tuple(largest[key] for key in sorted(largest)), n_trials, n_sums)


def _point(likelihood: Likelihood, unit: Floats) -> Floats:
    low, high = np.transpose([*likelihood.bounds.values()])
    return np.asarray(low + (high - low) * unit)


def _numbers(results: Sequence[float | str]) -> Floats:
    return np.array([np.nan if isinstance(result, str) else result for result in results])


def _on_whole_data(
    likelihood: Likelihood, people: Sequence[Trials], rng: np.random.Generator
) -> Iterator[Finding]:
    names = list(likelihood.bounds)
    effects = np.zeros(len(names))
    for person, _ in product(people, range(_POINTS)):
        rows, unit = likelihood.rows_of(person), rng.uniform(0.02, 0.98, len(names))
        units = [unit, *((unit + np.eye(len(names)) / 2) % 1).clip(0.02, 0.98), unit]
        points = [_point(likelihood, own) for own in units]
        results = likelihood.evaluate([(rows, point) for point in points])
        if errors := [result for result in results if isinstance(result, str)]:
            raise ModelError("runtime", errors[0])
        first, *moved, again = values = _numbers(results)
        if not np.isfinite(values).all():
            yield _not_finite(likelihood, person, rows, points[np.isfinite(values).argmin()])
            effects[:] = np.inf  # it cannot be told
        elif (gap := abs(again - first)) > _EXACT:
            message = f"the same call gave {first:.6g} and then {again:.6g}"
            yield Finding("random", "", person.id, None, gap, message)
            effects[:] = np.inf
        else:
            effects = np.maximum(effects, np.abs(np.array(moved) - first))
    for name, effect in zip(names, effects, strict=True):
        if effect <= _EXACT:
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
    """Trials, each with whether all of its block's codes have appeared before it.

    Honest functions often count options or stimuli in their data, and miscount before then.
    """
    categories = [f.offset for f in layout.fields if f.n_codes and not f.shape]
    settled, starts = list[int](), (0, *person.block_ends[:-1])
    for start, end in zip(starts, person.block_ends, strict=True):
        firsts = [np.unique(person.rows[start:end, c], return_index=True)[1] for c in categories]
        settled += range(start + 1 + max(map(max, firsts)), end)
    edges = [*starts[:2], person.block_ends[0] - 1, len(person.rows) - 1]
    trials = {*edges, *settled[:3], *rng.permutation(settled)[:_TRIALS].tolist()}
    return [(trial, trial in settled) for trial in sorted(trials)]


@dataclass(frozen=True)
class _LastTrial:
    likelihood: Likelihood
    participant: str
    rows: Floats
    point: Floats

    @property
    def layout(self) -> Layout:
        return self.likelihood.task.layout

    def before(self) -> float:
        return float(_numbers(self.likelihood.evaluate([(self.rows[:-1], self.point)]))[0])

    def distribution(self, place: int = 0, value: float | None = None) -> Floats:
        """The result for each available option of each choice, with one number changed."""
        options = [np.flatnonzero(self.rows[-1, choice.mask]) for choice in self.layout.choices]
        calls = []
        for chosen in product(*options):
            rows = self.rows.copy()
            rows[-1, [choice.chosen for choice in self.layout.choices]] = chosen
            if value is not None:
                rows[-1, place] = value
            calls.append((rows, self.point))
        return _numbers(self.likelihood.evaluate(calls)).reshape([*map(len, options)])

    def total(self, surprises: Floats) -> Iterator[Finding]:
        spec, choices = self.likelihood.task.spec, self.layout.choices
        column = ", ".join(spec.step(choice.name).source for choice in choices)
        scored = self.rows[-1, [choice.scored for choice in choices]] > 0
        # Each option of a forced choice has probability one, so they add up to their number.
        total = np.exp(-surprises).sum() / np.prod(np.array(surprises.shape)[~scored])
        if abs(total - 1) <= _SUM_TOLERANCE:
            return
        if scored.all():
            message = (
                f"the probabilities of the options of {column} sum to {total:.3g}, not 1. Either "
                "they are not normalised, or earlier probabilities depend on this later choice"
            )
            yield self._finding("sum", column, abs(total - 1), message)
        else:
            message = f"a forced {column} is scored, at a probability of {total:.3g} on average"
            yield self._finding("forced", column, abs(total - 1), message)

    def look_ahead(self, nlls: Floats, everything: Floats) -> Iterator[Finding]:
        bound = {int(p) for column in self.likelihood.columns.values() for p in column.places.flat}
        choices = [choice.name for choice in self.layout.choices]
        for step in self.likelihood.task.spec.trial:
            field = self.layout.field(step.name)
            if not field.after or step.name in choices:
                continue
            for place, column in enumerate(leaves(step.source), field.offset):
                seen = np.unique(everything[:, place])
                others = seen[np.isfinite(seen) & (seen != self.rows[-1, place])]
                for value in {*others[:1], *others[-1:]} if place in bound else ():
                    yield from self._moved(field, column, nlls, self.distribution(place, value))

    def _moved(self, field: Field, column: str, nlls: Floats, changed: Floats) -> Iterator[Finding]:
        if np.isnan(changed).any() or not (np.isfinite(nlls) & np.isfinite(changed)).any():
            return
        choice = self.layout.choices[field.after - 1].name
        if later := tuple(range(field.after, nlls.ndim)):  # those choices may depend on it
            first, second = (softmax(-x).sum(axis=later) for x in (nlls, changed))
            size, tolerance = np.abs(first - second).max(), _SHIFT_TOLERANCE
            effect = f"the probability of {choice}"
        else:
            finite = np.isfinite(nlls) & np.isfinite(changed)
            size, tolerance = np.abs(nlls[finite] - changed[finite]).max(), _EXACT
            effect = f"the log probability of {choice} or of earlier choices"
        if size > tolerance:
            message = (
                f"{column} is revealed after {choice}, yet changing it moves {effect} by {size:.3g}"
            )
            yield self._finding("look-ahead", column, size, message)

    def _finding(self, kind: str, column: str, size: float, message: str) -> Finding:
        return Finding(kind, column, self.participant, len(self.rows), float(size), message)
