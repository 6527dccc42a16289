"""Tests that a likelihood function's result is the sum of every trial's -log p, and no more."""

from collections.abc import Iterator

import numpy as np

from cogsmith.checks.findings import EXACT, Finding, LastTrial, as_numbers
from cogsmith.fits.likelihood import Likelihood
from cogsmith.tasks.layout import Floats, Layout, Trials

_PROBED_TRIALS = 30
_CALLS_AT_ONCE = 50
_MOST_SUSPECTS = 25
_OFFSET_TOLERANCE = 0.02


def settled_trials(person: Trials, layout: Layout) -> list[int]:
    """Those before which all of the block's codes have appeared.

    Honest functions often count options or stimuli in their data, and miscount before then.
    """
    categories = [f.offset for f in layout.fields if f.n_codes and not f.shape]
    settled: list[int] = []
    for start, end in zip((0, *person.block_ends[:-1]), person.block_ends, strict=True):
        firsts = [np.unique(person.rows[start:end, c], return_index=True)[1] for c in categories]
        settled += range(start + 1 + max(map(max, firsts)), end)
    return settled


def check_total(
    likelihood: Likelihood, person: Trials, point: Floats, n_trials: int
) -> Iterator[Finding]:
    """Over the person's first `n_trials`."""
    rows = likelihood.rows_of(person)[:n_trials]
    results = []
    for start in range(0, len(rows) + 1, _CALLS_AT_ONCE):
        lengths = range(start, min(start + _CALLS_AT_ONCE, len(rows) + 1))
        results += likelihood.evaluate([(rows[:length], point) for length in lengths])
    totals = as_numbers(results)
    first = LastTrial(likelihood, person.id, rows[:1], point)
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
        suspects = sorted(set(suspects) & set(settled_trials(person, layout)))
    # A near-certain choice adds nothing either, but it adds more than a skipped one does.
    suspects.sort(key=lambda trial: totals[trial + 1] - totals[trial])
    for trial in suspects[:_MOST_SUSPECTS]:
        last = LastTrial(likelihood, person.id, rows[: trial + 1], point)
        surprises = last.distribution() - totals[trial]
        if surprises.size > 1 and (np.abs(surprises) < EXACT).all():
            message = "this trial adds nothing to the result, whatever was chosen"
            yield Finding("unscored", "", person.id, trial + 1, 1 / (trial + 1), message)
            return
        if np.isfinite(surprises).all() and surprises.min() < -_OFFSET_TOLERANCE:
            yield from last.total(surprises)


def _always_first_option(
    likelihood: Likelihood, person: Trials, rows: Floats, point: Floats
) -> LastTrial:
    constant = rows[: min(_PROBED_TRIALS, person.block_ends[0])].copy()
    for choice in likelihood.task.layout.choices:
        asked = constant[:, choice.chosen] >= 0
        constant[asked, choice.chosen] = constant[asked, choice.mask].argmax(axis=1)
    return LastTrial(likelihood, person.id, constant, point)


def _offset(first: LastTrial, constant: LastTrial) -> tuple[float, bool]:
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
