"""What each `simulate` rule expects of a trial, what it draws, and if the data bears it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks.coder import Coder
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.steps import Outcome, See

_SLIPS = 0.02  # the share of trials that may break a rule, as when the software hiccups
# A share differs from its probability if it passes both of these.
_SURE_Z = 4
_NOTABLE_GAP = 0.1
_NEVER = 8  # trials without an outcome, before that is no longer chance


@dataclass(frozen=True)
class Mismatch:
    message: str
    rules_it_out: bool  # otherwise the data is only unlikely under the rule


def _values_of(step: See, rule: Outcome) -> Floats:
    return np.arange(len(step.levels), dtype=float) if step.levels else np.array(rule.values)


def table_of(coder: Coder, step: See, rule: Outcome) -> Floats:
    """(trials, *codes of each given step, ...): the outcome that is stored, or its mean, or else
    the chance of each of its values."""
    if rule.stored is not None:
        return coder.grid(rule.stored, step.codebook, step.may_be_absent)
    if rule.mean is not None:
        return coder.grid(rule.mean)
    if rule.correct:
        codebook = coder.spec.step(rule.given[0]).codebook
        # The answer may be written as an option's name, if that is not another one's code.
        free = [() if tables.label(x) in codebook.labels() else (x,) for x in codebook.names]
        spellings = tuple((*a, *b) for a, b in zip(codebook.spellings, free, strict=True))
        answers = coder.grid(rule.correct, replace(codebook, spellings=spellings))
        is_correct = answers[:, None] == np.arange(len(spellings))
        chances = np.array(rule.chances, float)[is_correct.astype(int)]
    else:
        chances = coder.grid(rule.probability)
    if chances.ndim == 1 + len(rule.given):
        chances = np.stack([1 - chances, chances], axis=-1)
    if (chances < 0).any() or not np.allclose(chances.sum(axis=-1), 1, atol=1e-3):
        raise CogsmithError(
            f"The probabilities that simulate {step.name} must be 0 to 1, summing to 1."
        )
    return chances


def given_codes(coder: Coder, names: Sequence[str]) -> NDArray[np.int64]:
    """(given steps, trials), as written; negative where a step was absent."""
    codes = [coder.seen(coder.spec.step(name)) for name in names]
    return np.reshape(codes, (len(codes), len(coder.cells))).astype(int)


def drawn_outcomes(coder: Coder, step: See, rule: Outcome, rng: np.random.Generator) -> Floats:
    """What would follow in each trial, for every code of each given step."""
    table = table_of(coder, step, rule)
    if rule.mean is not None:
        table = rng.normal(table, rule.sd)
        table = np.clip(table, *step.range) if step.range else table
    elif rule.stored is None:
        shape = (*table.shape[:-1], 1)
        # A certain rule uses no random numbers, so that it does not change the others' draws.
        draws = np.zeros(shape) if rule.correct and rule.chances == (0, 1) else rng.random(shape)
        table = _values_of(step, rule)[(draws >= table.cumsum(axis=-1)[..., :-1]).sum(axis=-1)]
    return _with_absences(coder, step, rule, table)


def _with_absences(coder: Coder, step: See, rule: Outcome, table: Floats) -> Floats:
    """An outcome is absent after the options that never had one, and otherwise in the same trials
    as in the data."""
    given = given_codes(coder, rule.given)
    follows = (given >= 0).all(axis=0)
    if not step.may_be_absent and not follows.all():
        raise CogsmithError(
            f"{step.name} is simulated from a step that some trials lack. Mark it `optional`, and "
            "it is absent there."
        )
    seen = coder.seen(step)
    absent = -1 if step.levels else np.nan
    if rule.stored is not None or seen.ndim > 1:
        return table
    is_absent = (seen < 0 if step.levels else np.isnan(seen)) & follows
    table = table.astype(float)
    for codes in np.unique(given[:, is_absent], axis=1).T if rule.given else ():
        after = (codes == given.T).all(axis=1)
        if is_absent[after].all() and after.sum() >= _NEVER:
            table[(slice(None), *codes)] = absent
            is_absent &= ~after
    table[is_absent] = absent
    return table


def mismatches(coder: Coder) -> list[Mismatch]:
    found = []
    for step in coder.spec.sees:
        if isinstance(step.simulate, Outcome):
            try:
                mismatch = _mismatch(coder, step, step.simulate)
            except CogsmithError as error:
                mismatch = Mismatch(f"cannot be followed. {str(error).rstrip('.')}", True)
            if mismatch:
                message = f"The `simulate` rule of {step.name} {mismatch.message}."
                found.append(replace(mismatch, message=message))
    return found


def _mismatch(coder: Coder, step: See, rule: Outcome) -> Mismatch | None:
    table = table_of(coder, step, rule)
    seen = coder.seen(step)
    given = given_codes(coder, rule.given)
    is_absent = (seen < 0 if step.levels else np.isnan(seen)).reshape(len(seen), -1).any(axis=1)
    trials = np.flatnonzero((given >= 0).all(axis=0) & ~is_absent)
    seen = seen[trials]
    given = given[:, trials]
    if not len(seen) or not np.ptp(seen):  # a design to simulate on, with nothing filled in
        return None
    expected = table[(trials, *given)]
    if rule.stored is not None:
        is_kept = np.isclose(seen, expected, rtol=1e-3).reshape(len(seen), -1).all(axis=1)
        return _broken(~is_kept, "")
    if rule.mean is not None:
        return _against_mean(seen, expected, rule.sd)
    values = _values_of(step, rule)
    is_value = np.isclose(seen[:, None], values).astype(float)
    if not is_value.any(axis=1).all():
        ours, theirs = (tables.listed(f"{x:g}" for x in np.unique(x)) for x in (values, seen))
        return Mismatch(f"gives {ours}, but the data has {theirs}. Set its `values`", True)
    hint = ". If the correct option only pays more often, give `chances: [0.2, 0.8]` or the like"
    impossible = (expected * is_value).sum(axis=1) == 0
    broken = _broken(impossible, hint if rule.correct else "")
    return broken or _against_chances(is_value, expected, given)


def _broken(is_broken: Floats, hint: str) -> Mismatch | None:
    if not is_broken.any():
        return None
    message = f"is broken in {is_broken.sum():,} of {len(is_broken):,} trials of the data{hint}"
    return Mismatch(message, bool(is_broken.mean() > _SLIPS))


def _against_mean(seen: Floats, means: Floats, sd: float) -> Mismatch | None:
    spread = float(np.sqrt(np.mean((seen - means) ** 2)))
    rounding = 0 if (seen % 1).any() else 0.5
    slack = 1.2 + _SURE_Z / np.sqrt(2 * seen.size)
    if sd / slack <= spread <= sd * slack + rounding + 1e-6:
        return None
    message = f"has an `sd` of {sd:g}, but the data lies {spread:.3g} from its `mean`"
    return Mismatch(message, spread > 3 * sd + rounding and spread > seen.std())


def _against_chances(
    is_value: Floats, chances: Floats, given: NDArray[np.int64]
) -> Mismatch | None:
    """Among the trials with the same earlier steps and about the same chances."""
    kinds = np.column_stack([*given, (chances * 4).round()])
    groups = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    for group in range(groups.max() + 1):
        inside = groups == group
        shares = is_value[inside].mean(axis=0)
        stated = chances[inside].mean(axis=0)
        errors = np.sqrt(stated * (1 - stated) / inside.sum())
        gaps = np.abs(shares - stated)
        if len(off := np.flatnonzero(gaps > np.maximum(_SURE_Z * errors, _NOTABLE_GAP))):
            message = (
                f"gives a chance of {stated[off[-1]]:.2f} where the data has "
                f"{shares[off[-1]]:.2f}, in {inside.sum():,} trials. Simulations follow the rule"
            )
            return Mismatch(message, False)
    return None
