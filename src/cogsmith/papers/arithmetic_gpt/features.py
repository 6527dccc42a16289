"""Task features: plain descriptions of a problem, for the MLP and the trees."""

from collections.abc import Sequence

import numpy as np

from cogsmith.data.problems import DAYS_IN, Option, Problem
from cogsmith.tasks.layout import Floats

_QUANTILES = (np.arange(200) + 0.5) / 200


def stimulus_features(problems: Sequence[Problem]) -> Floats:
    """What was on the screen, and nothing computed from it: the paper's input to its MLP."""
    return np.array(
        [[*_shown(p.a, p), *_shown(p.b, p), p.correlation, p.feedback] for p in problems]
    )


def derived_features(problems: Sequence[Problem]) -> Floats:
    """The stimulus, and comparisons of the two options that theories of choice are built from."""
    return np.hstack([stimulus_features(problems), [_compared(problem) for problem in problems]])


def _shown(option: Option, problem: Problem) -> list[float]:
    x, p = option.outcomes, option.probabilities
    days = option.delay * DAYS_IN[problem.unit]
    return [x[0], p[0], x[-1], p[-1], len(x), option.ambiguous, days]


def _compared(problem: Problem) -> list[float]:
    a, b = _summary(problem.a), _summary(problem.b)
    scale = max(np.abs([*problem.a.outcomes, *problem.b.outcomes]).max(), 1e-9)
    # Pairing the outcomes rank by rank shows dominance, and how often B would feel better.
    gaps = _by_rank(problem.b) - _by_rank(problem.a)
    wait = (problem.b.delay - problem.a.delay) * DAYS_IN[problem.unit]
    gain = (b[0] - a[0]) / scale
    return [
        *a[:3],
        *b[:3],
        *(b - a),
        *((b - a)[[0, 3, 4]] / scale),
        (b[0] - a[0]) / (np.hypot(a[1], b[1]) + 0.01 * scale),
        np.sign(gaps).mean(),
        gaps.mean() / (np.abs(gaps).mean() + 1e-9),
        np.log(scale),
        wait,
        gain / (1 + abs(wait)),
    ]


def _summary(option: Option) -> Floats:
    x, p = np.array(option.outcomes), np.array(option.probabilities)
    mean = p @ x
    # Where the probabilities are hidden, people lean towards the worst outcome.
    wary = (mean + x[-1]) / 2 if option.ambiguous else mean
    compressed = np.sign(x) * np.sqrt(np.abs(x))
    spread = np.sqrt(p @ (x - mean) ** 2)
    return np.array(
        [
            mean,
            spread,
            p @ (x < 0),
            x[-1],
            x[0],
            wary,
            x.mean(),
            p @ compressed,
            p @ np.sign(x),
            p.max(),
        ]
    )


def _by_rank(option: Option) -> Floats:
    ranks = np.cumsum(option.probabilities)[:-1].searchsorted(_QUANTILES)
    return np.array(option.outcomes)[ranks]
