"""What a problem offers, as numbers that either change sign or stay when its options are swapped.

Most are ratios of amounts, which carry over to other stakes and to other numbers of outcomes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogsmith.data.problems import Option, Problem
from cogsmith.papers.arithmetic_gpt.prediction.sampling import Draws
from cogsmith.papers.arithmetic_gpt.theories import as_arrays
from cogsmith.tasks.layout import Floats

_CHUNK = 500  # problems at a time, as each needs a table of all its pairs of outcomes
_TINY = 1e-9


@dataclass(frozen=True)
class Offers:
    problems: list[Problem]
    leads: Floats  # how far B is ahead of A, in each of several respects
    context: Floats  # what is the same whichever option is called B
    draws: Floats  # the columns of `Draws`

    def __getitem__(self, rows: NDArray[Any]) -> "Offers":
        problems = [self.problems[row] for row in rows]
        return Offers(problems, self.leads[rows], self.context[rows], self.draws[rows])


def offers_in(problems: list[Problem]) -> Offers:
    chunks = [_described(problems[i : i + _CHUNK]) for i in range(0, len(problems), _CHUNK)]
    return Offers(problems, *(np.vstack(parts) for parts in zip(*chunks, strict=True)))


def kind_of(problem: Problem) -> str:
    """Kinds are held out whole, to see how far a predictor carries."""
    options = (problem.a, problem.b)
    if problem.delayed:
        return "later or later" if all(x.delay for x in options) else "now or later"
    if any(option.ambiguous for option in options):
        return "ambiguous"
    if problem.correlation:
        return "correlated"
    fewer, more = sorted(options, key=lambda option: len(option.outcomes))
    return f"{_size(fewer, 'sure')} or {_size(more, 'two outcomes')}"


def _size(option: Option, of_one: str) -> str:
    return {1: of_one, 2: "two outcomes"}.get(len(option.outcomes), "many outcomes")


def _same_luck(a: Floats, b: Floats) -> Floats:
    """The chance of each pair of outcomes, if both options pay out at the same rank."""
    a_ends, b_ends = a.cumsum(axis=1)[:, :, None], b.cumsum(axis=1)[:, None]
    starts = np.maximum(a_ends - a[:, :, None], b_ends - b[:, None])
    return np.asarray((np.minimum(a_ends, b_ends) - starts).clip(0))


def _described(problems: Sequence[Problem]) -> tuple[Floats, Floats, Floats]:
    arrays = as_arrays(problems)
    amounts, chances, days = arrays[:, :, 0], arrays[:, :, 1], arrays[:, :, 2, 0]
    ambiguous = np.array([[p.a.ambiguous, p.b.ambiguous] for p in problems], float)
    correlation, feedback = np.array([[p.correlation, p.feedback] for p in problems], float).T

    def lead(of_each: NDArray[Any]) -> Floats:
        return np.asarray(np.diff(of_each.astype(float), axis=1)[:, 0])

    def at(values: Floats, places: NDArray[Any]) -> Floats:
        return np.take_along_axis(values, places[..., None], axis=2)[..., 0]

    def mean(weights: Floats, values: NDArray[Any]) -> Floats:
        return np.asarray((weights * values).sum(axis=2))

    def over_pairs(joint: Floats, values: NDArray[Any]) -> Floats:
        return np.asarray((joint * values).sum(axis=(1, 2)))

    # Of each option.
    counts = (chances > 0).sum(axis=2)
    alike = (chances > 0) / counts[..., None]
    flattened = np.sqrt(chances) / np.sqrt(chances).sum(axis=2, keepdims=True)
    best, worst, worst_chance = amounts[..., 0], at(amounts, counts - 1), at(chances, counts - 1)
    expected, plain_mean = mean(chances, amounts), mean(alike, amounts)
    sd = np.sqrt(mean(chances, (amounts - expected[..., None]) ** 2))
    doubt = ambiguous * (plain_mean - worst)

    # Of the problem.
    largest = np.abs(amounts).max(axis=(1, 2)) + _TINY
    reach = best.max(axis=1) - worst.min(axis=1) + _TINY * largest
    spread = np.hypot(*sd.T) + 0.02 * reach
    roots = np.sign(amounts) * np.sqrt(np.abs(amounts) / largest[:, None, None])
    is_known = 1 - ambiguous.max(axis=1)
    # People look to the worst outcomes where something can be won, and where those differ most.
    smaller, larger = np.sort(np.abs(worst), axis=1).T
    likeness = np.where(worst.prod(axis=1) > 0, smaller / (larger + _TINY), lead(worst) == 0)
    wariness = (best.max(axis=1) > 0) * (1 - likeness)

    # Of each pair of outcomes.
    gaps = amounts[:, 1, None] - amounts[:, 0, :, None]
    wins, sign_gaps = np.sign(gaps), np.sign(amounts[:, 1, None]) - np.sign(amounts[:, 0, :, None])
    a, b = chances[:, 0], chances[:, 1]
    by_rank, by_place = _same_luck(a, b), _same_luck(alike[:, 0], alike[:, 1])
    independent, opposed = a[:, :, None] * b[:, None], _same_luck(a, b[:, ::-1])[:, :, ::-1]
    tied = correlation[:, None, None]
    as_drawn = (
        np.abs(tied) * np.where(tied > 0, by_rank, opposed) + (1 - np.abs(tied)) * independent
    )
    can_win = np.column_stack([over_pairs(by_rank, wins == side) > _TINY for side in (-1, 1)])
    dominance = np.where(is_known, lead(can_win), lead(worst >= best[:, ::-1]))

    gain, wait = lead(expected), lead(days)
    in_amounts = (expected, plain_mean, worst, best, sd, doubt, mean(flattened, amounts))
    likeliest = chances >= chances.max(axis=2, keepdims=True) - _TINY
    leads = [
        *(lead(x) / reach for x in in_amounts),
        lead(mean(likeliest, amounts) / likeliest.sum(axis=2)) / reach,
        wariness * lead(worst) / reach,
        *(np.arcsinh(lead(x) / spread) for x in (2 * expected, plain_mean, worst)),
        np.arcsinh(gain / 3),
        np.tanh(gain / (0.01 * reach)),
        gain / (np.abs(expected).sum(axis=1) + 0.02 * largest),
        is_known * gain / (over_pairs(by_rank, np.abs(gaps)) + 1e-3 * reach),
        gain / (over_pairs(independent, np.abs(gaps)) + 0.02 * reach),
        *(lead(mean(weights, roots)) for weights in (chances, flattened)),
        *(over_pairs(joint, sign_gaps) for joint in (by_rank, by_place)),
        *(over_pairs(joint, wins) for joint in (by_rank, by_place, independent, as_drawn)),
        *(lead(mean(chances, x)) for x in (amounts < 0, amounts == 0)),
        *map(lead, (worst < 0, worst > 0, best > 0, ambiguous, counts == 1, np.log(counts))),
        *map(lead, (chances[..., 0], worst_chance, chances.max(axis=2))),
        *(np.sign(lead(x)) for x in (worst, best, days)),
        dominance,
        np.arcsinh(wait / 7),
        wait / (days.sum(axis=1) + _TINY),
    ]
    context = [
        np.log(largest),
        *(x / largest for x in (reach, best.max(axis=1), worst.min(axis=1), expected.mean(axis=1))),
        spread / reach,
        *(x.sum(axis=1) for x in (np.log(counts), chances.max(axis=2), worst_chance)),
        (counts == 1).any(axis=1),
        is_known,
        correlation,
        feedback,
        *np.log1p(np.sort(days, axis=1).T),
    ]

    def moments(power: int) -> Floats:
        as_if_alike = over_pairs(by_place, gaps**power)
        wary = wariness * lead(worst) ** power + (1 - wariness) * as_if_alike
        signs = reach**power * over_pairs(by_rank, sign_gaps**power)
        return np.column_stack([over_pairs(by_rank, gaps**power), as_if_alike, wary, signs])

    draws = Draws(moments(1), moments(2), reach, lead(doubt), dominance != 0)
    return np.column_stack(leads), np.column_stack(context), draws.as_columns()
