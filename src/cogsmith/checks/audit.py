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

from cogsmith.checks.answer_audit import audit_of_answers
from cogsmith.checks.findings import EXACT, SUM_TOLERANCE, Audit, Finding, as_numbers, largest
from cogsmith.checks.whole_data import on_whole_data, point_of, some_people
from cogsmith.fits.likelihood import Likelihood
from cogsmith.models.contract import ModelError
from cogsmith.tasks import columns
from cogsmith.tasks.layout import Field, Floats, Layout, Trials
from cogsmith.tasks.steps import leaves

_TRIALS = 12  # of each person, that are tried
_WHOLE = (1000, 200)  # trials whose total is checked: of the first person, and of the others

_PROBED_TRIALS = 30
_CALLS_AT_ONCE = 50
_MOST_SUSPECTS = 25
_OFFSET_TOLERANCE = 0.02
_SHIFT_TOLERANCE = 0.005  # room for an epsilon or clipping, in one probability


@np.errstate(invalid="ignore")  # results that are not finite are findings
def audit_likelihood(likelihood: Likelihood, people: Sequence[Trials], seed: int = 0) -> Audit:
    spec, layout = likelihood.task.spec, likelihood.task.layout
    responses = [*spec.time_names.values(), *(step.name for step in spec.scales)]
    joint = [name for name in responses if layout.field(name).offset in likelihood.places]
    if not spec.choices:
        if len(spec.scales) == 1:
            return audit_of_answers(likelihood, people, seed)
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
    chosen = some_people(people, rng)
    findings = list(on_whole_data(likelihood, chosen, rng))
    n_trials = n_sums = 0
    if not any(finding.kind == "random" for finding in findings):  # or every difference is noise
        everything = np.concatenate([person.rows for person in people])
        for person in chosen:
            rows = likelihood.rows_of(person)
            for trial, settled in _trials_to_try(person, layout, rng):
                point = point_of(likelihood, rng.uniform(0.1, 0.9, len(likelihood.bounds)))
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
        # Probabilities that do not sum to one would pass for an offset.
        explained = {"offset"} if any(f.kind in ("sum", "forced") for f in findings) else set()
        for person in chosen:
            point = point_of(likelihood, rng.uniform(0.1, 0.9, len(likelihood.bounds)))
            found = _check_total(likelihood, person, point, _WHOLE[person is not chosen[0]])
            findings += [finding for finding in found if finding.kind not in explained]
    return Audit(largest(findings), n_trials, n_sums)


def _trials_to_try(
    person: Trials, layout: Layout, rng: np.random.Generator
) -> list[tuple[int, bool]]:
    """Trials, each with whether it is settled."""
    settled = _settled_trials(person, layout)
    starts = (0, *person.block_ends[:-1])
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
        return float(as_numbers(self.likelihood.evaluate([(self.rows[:-1], self.point)]))[0])

    def distribution(self, place: int = 0, value: float | None = None) -> Floats:
        """The result for each available option of each choice, with one number changed."""
        last = self.rows[-1]
        options = [
            np.flatnonzero(last[choice.mask]) if last[choice.chosen] >= 0 else [last[choice.chosen]]
            for choice in self.layout.choices
        ]
        calls = []
        for chosen in product(*options):
            rows = self.rows.copy()
            rows[-1, [choice.chosen for choice in self.layout.choices]] = chosen
            if value is not None:
                rows[-1, place] = value
            calls.append((rows, self.point))
        return as_numbers(self.likelihood.evaluate(calls)).reshape([*map(len, options)])

    def mass(self, surprises: Floats) -> float:
        """The sum of the options' probabilities. Each of a forced choice's has probability one."""
        scored = self.rows[-1, [choice.scored for choice in self.layout.choices]] > 0
        with np.errstate(over="ignore"):
            return float(np.exp(-surprises).sum() / np.prod(np.array(surprises.shape)[~scored]))

    def total(self, surprises: Floats) -> Iterator[Finding]:
        spec = self.likelihood.task.spec
        choices = self.layout.choices
        column = ", ".join(spec.step(choice.name).source for choice in choices)
        last = self.rows[-1]
        is_forced = any(last[x.chosen] >= 0 and not last[x.scored] for x in choices)
        total = self.mass(surprises)
        if abs(total - 1) <= SUM_TOLERANCE:
            return
        if not is_forced:
            message = (
                f"the probabilities of the options of {column} sum to {total:.3g}, not 1. Either "
                "they are not normalised, or earlier probabilities depend on this later choice"
            )
            yield self._finding("sum", column, abs(total - 1), message)
        else:
            message = f"a forced {column} is scored, at a probability of {total:.3g} on average"
            yield self._finding("forced", column, abs(total - 1), message)

    def look_ahead(self, nlls: Floats, everything: Floats) -> Iterator[Finding]:
        choices = [choice.name for choice in self.layout.choices]
        for step in self.likelihood.task.spec.trial:
            field = self.layout.field(step.name)
            if not field.after or step.name in choices:
                continue
            for place, column in enumerate(leaves(step.source), field.offset):
                seen = np.unique(everything[:, place])
                others = seen[np.isfinite(seen) & (seen != self.rows[-1, place])]
                for value in {*others[:1], *others[-1:]} if place in self.likelihood.places else ():
                    yield from self._moved(field, column, nlls, self.distribution(place, value))

    def _moved(self, field: Field, column: str, nlls: Floats, changed: Floats) -> Iterator[Finding]:
        if np.isnan(changed).any() or not (np.isfinite(nlls) & np.isfinite(changed)).any():
            return
        choice = self.layout.choices[field.after - 1].name
        if later := tuple(range(field.after, nlls.ndim)):  # those choices may depend on it
            first, second = (softmax(-x).sum(axis=later) for x in (nlls, changed))
            size = np.abs(first - second).max()
            tolerance = _SHIFT_TOLERANCE
            effect = f"the probability of {choice}"
        else:
            finite = np.isfinite(nlls) & np.isfinite(changed)
            size = np.abs(nlls[finite] - changed[finite]).max()
            tolerance = EXACT
            effect = f"the log probability of {choice} or of earlier choices"
        if size > tolerance:
            message = (
                f"{column} is revealed after {choice}, yet changing it moves {effect} by {size:.3g}"
            )
            yield self._finding("look-ahead", column, size, message)

    def _finding(self, kind: str, column: str, size: float, message: str) -> Finding:
        return Finding(kind, column, self.participant, len(self.rows), float(size), message)


def _settled_trials(person: Trials, layout: Layout) -> list[int]:
    """Those before which all of the block's codes have appeared.

    Honest functions often count options or stimuli in their data, and miscount before then.
    """
    categories = [f.offset for f in layout.fields if f.n_codes and not f.shape]
    settled: list[int] = []
    for start, end in zip((0, *person.block_ends[:-1]), person.block_ends, strict=True):
        firsts = [np.unique(person.rows[start:end, c], return_index=True)[1] for c in categories]
        settled += range(start + 1 + max(map(max, firsts)), end)
    return settled


def _check_total(
    likelihood: Likelihood, person: Trials, point: Floats, n_trials: int
) -> Iterator[Finding]:
    """That over the first `n_trials`, the result is the sum of each one's -log p, and no more."""
    rows = likelihood.rows_of(person)[:n_trials]
    results = []
    for start in range(0, len(rows) + 1, _CALLS_AT_ONCE):
        lengths = range(start, min(start + _CALLS_AT_ONCE, len(rows) + 1))
        results += likelihood.evaluate([(rows[:length], point) for length in lengths])
    totals = as_numbers(results)
    first = _LastTrial(likelihood, person.id, rows[:1], point)
    offset, counts_options = _offset(first, _always_first_option(likelihood, person, rows, point))
    if abs(offset) > _OFFSET_TOLERANCE:
        message = (
            f"the result has {offset:+.3g} in it that belongs to no choice, such as a constant or "
            "a prior, so it is no negative log-likelihood"
        )
        yield Finding("offset", "", person.id, None, abs(offset), message)
    totals[0] = offset

    layout = likelihood.task.layout
    is_scored = rows[:, [choice.scored for choice in layout.choices]].any(axis=1)
    suspects = np.flatnonzero(is_scored & (np.diff(totals) < EXACT)).tolist()
    if counts_options:
        suspects = sorted(set(suspects) & set(_settled_trials(person, layout)))
    # A near-certain choice adds nothing either, but it adds more than a skipped one does.
    suspects.sort(key=lambda trial: totals[trial + 1] - totals[trial])
    for trial in suspects[:_MOST_SUSPECTS]:
        last = _LastTrial(likelihood, person.id, rows[: trial + 1], point)
        surprises = last.distribution() - totals[trial]
        if surprises.size > 1 and (np.abs(surprises) < EXACT).all():
            message = "this trial adds nothing to the result, whatever was chosen"
            yield Finding("unscored", "", person.id, trial + 1, 1 / (trial + 1), message)
            return
        if np.isfinite(surprises).all() and surprises.min() < -_OFFSET_TOLERANCE:
            yield from last.total(surprises)


def _always_first_option(
    likelihood: Likelihood, person: Trials, rows: Floats, point: Floats
) -> _LastTrial:
    constant = rows[: min(_PROBED_TRIALS, person.block_ends[0])].copy()
    for choice in likelihood.task.layout.choices:
        asked = constant[:, choice.chosen] >= 0
        constant[asked, choice.chosen] = constant[asked, choice.mask].argmax(axis=1)
    return _LastTrial(likelihood, person.id, constant, point)


def _offset(first: _LastTrial, constant: _LastTrial) -> tuple[float, bool]:
    """What the result holds before any choice is scored, and whether the function counts the
    options in its data. If it does, it goes wrong for someone who only ever takes the first."""
    calls = [(constant.rows[:length], constant.point) for length in (0, 1, len(constant.rows))]
    of_none, of_one, of_all = as_numbers(first.likelihood.evaluate(calls))
    sees_one_option = len(constant.rows) > 1 and abs(of_all - of_one) < EXACT
    mass = constant.mass(constant.distribution() - constant.before())
    counts_options = bool(sees_one_option or not abs(mass - 1) < _OFFSET_TOLERANCE)
    if np.isfinite(of_none) and of_none:
        return of_none, counts_options
    if sees_one_option:  # whose probability is one
        return of_all, True
    results = first.distribution()
    if not np.isfinite(results).all():
        return 0, counts_options
    if counts_options or (np.abs(results) < EXACT).all():
        return float(min(results.min(), 0)), counts_options
    return float(-np.log(first.mass(results))), False
