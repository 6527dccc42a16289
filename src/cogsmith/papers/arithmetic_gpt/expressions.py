"""Writes a choice problem as sums: the paper's A, B and A - B, and its pairs of outcomes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from cogsmith.data.problems import DAYS_IN, DISCOUNT_FACTORS, Option, Problem
from cogsmith.papers.arithmetic_gpt.network.tokenizer import MAX_NUMBER, encode

Term = tuple[str, float]  # a weight as it is written, and an amount

MERGED = "had more than two outcomes, merged into two in A, B and A - B"
RESCALED = f"had amounts over {MAX_NUMBER} or all under 0.1, rescaled"
REDATED = f"had a delay over {MAX_NUMBER} units, written in a longer unit"
DELAY_ROUNDED = "had a delay rounded to a whole number of units"
ROUNDED = "had amounts rounded to whole numbers to fit the context"
VANISHED = "had an amount or a probability that rounds to zero"


def write_expressions(problems: Sequence[Problem], context: int) -> tuple[list[str], list[str]]:
    """Three expressions a problem, and a note for each kind of change that was made to fit them."""
    expressions, counts = [], Counter[str]()
    for problem in problems:
        changes: set[str] = set()
        expressions.extend(_write_problem(problem, context, changes))
        counts.update(changes)
    return expressions, [
        f"{n} of {len(problems)} problems {how}" for how, n in sorted(counts.items())
    ]


def write_pairs(problem: Problem) -> list[tuple[str, float]]:
    """Each outcome of A minus each outcome of B, with the product of their probabilities."""
    problem = _in_longer_unit(problem, set())
    largest = max(map(abs, [*problem.a.outcomes, *problem.b.outcomes]))
    scale = _scale(largest)
    decimals = 0 if largest * scale >= 10 else 2

    def sure_terms(option: Option) -> list[tuple[Term, float]]:
        weight = _discount(option, problem) if problem.delayed else "1"
        amounts = [round(outcome * scale, decimals) + 0.0 for outcome in option.outcomes]
        return [((weight, x), p) for x, p in zip(amounts, option.probabilities, strict=True)]

    pairs = product(sure_terms(problem.a), sure_terms(problem.b))
    return [(_write_sum([a, (weight, -amount)]), p * q) for (a, p), ((weight, amount), q) in pairs]


def write_number(number: float) -> str:
    """Two decimals or none, as in pretraining."""
    return f"{number:.2f}".removesuffix(".00")


def _write_problem(problem: Problem, context: int, changes: set[str]) -> list[str]:
    problem = _in_longer_unit(problem, changes)
    sides = [_terms(option, problem, changes) for option in (problem.a, problem.b)]
    scale = _scale(max(abs(amount) for side in sides for _, amount in side))
    if scale != 1:
        changes.add(RESCALED)
    for decimals in (2, 0):
        a, b = ([(w, round(amount * scale, decimals)) for w, amount in side] for side in sides)
        difference = _write_sum([*a, *((weight, -amount) for weight, amount in b)])
        if decimals == 0:
            changes.add(ROUNDED)
        elif len(encode(difference)) <= context:
            break
    pairs = zip(sides[0] + sides[1], a + b, strict=True)
    if any(weight == "0" or (before and not after) for (weight, before), (_, after) in pairs):
        changes.add(VANISHED)
    return [_write_sum(a), _write_sum(b), difference]


def _scale(largest: float) -> float:
    if largest > MAX_NUMBER or 0 < largest < 0.1:
        return min(MAX_NUMBER, max(largest, 1)) / largest
    return 1.0


def _discount(option: Option, problem: Problem) -> str:
    return f"{DISCOUNT_FACTORS[problem.unit]}^{round(option.delay)}"


def _in_longer_unit(problem: Problem, changes: set[str]) -> Problem:
    for shorter, longer in (("day", "month"), ("month", "year")):
        if problem.unit == shorter and max(problem.a.delay, problem.b.delay) > MAX_NUMBER:
            changes.add(REDATED)
            ratio = DAYS_IN[shorter] / DAYS_IN[longer]
            a, b = (replace(side, delay=side.delay * ratio) for side in (problem.a, problem.b))
            problem = replace(problem, a=a, b=b, unit=longer)
    return problem


def _terms(option: Option, problem: Problem, changes: set[str]) -> list[Term]:
    outcomes, probabilities = option.outcomes, option.probabilities
    if len(outcomes) > 2:
        changes.add(MERGED)
        outcomes, probabilities = _two_branches(option)
    weights = ["<AMB>" if option.ambiguous else write_number(p) for p in probabilities]
    if problem.delayed:
        if option.delay != round(option.delay):
            changes.add(DELAY_ROUNDED)
        discount = _discount(option, problem)
        weights = [discount] if len(weights) == 1 else [f"{w}*{discount}" for w in weights]
    return list(zip(weights, outcomes, strict=True))


def _two_branches(option: Option) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The high and the low outcomes, each by their mean, split where most variance is kept."""
    outcomes, probabilities = np.array(option.outcomes), np.array(option.probabilities)
    mass, total = probabilities.cumsum()[:-1], (probabilities * outcomes).cumsum()
    high, low = total[:-1] / mass, (total[-1] - total[:-1]) / np.maximum(1 - mass, 1e-12)
    cut = np.argmax(mass * (1 - mass) * (high - low) ** 2)
    decimals = 0 if np.abs(outcomes).max() >= 10 else 2
    return (round(high[cut], decimals), round(low[cut], decimals)), (mass[cut], 1 - mass[cut])


def _write_sum(terms: list[Term]) -> str:
    # By the sign bit, so that an outcome of zero is subtracted like any other.
    parts = (f"{'-' if np.signbit(x) else '+'}{w}*{write_number(abs(x))}" for w, x in terms)
    return "".join(parts).removeprefix("+") + "="
