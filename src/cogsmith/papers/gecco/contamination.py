"""LogProber (Yax, Oudeyer & Palminteri 2024): has an LLM seen a text in training?

An LLM that knows a text by heart is surprised by its first words only, so its cumulative log
probability levels off.
"""

import codecs
import io
from contextlib import redirect_stdout

import numpy as np
from scipy.optimize import minimize_scalar

from cogsmith.tasks.layout import Floats

THRESHOLD = 1  # of log B
NOVEL = (
    "The night porter at the lentil warehouse kept a ledger of moths, sorted by the window they "
    "preferred. In March he added a column for rumours. Seven forklifts had been promised to the "
    "choir, it said, though the tenors wanted gravel instead, and nobody had consulted the "
    "ferry. By Thursday the ledger smelled of quince. An auditor came on a borrowed tandem, "
    "weighed the margins, and fined the stairs. After that the porter wrote only in green, about "
    "hinges, for an aunt who collected unfinished postcodes."
)


def memorised_text() -> str:
    """The Zen of Python, by Tim Peters, which comes with Python and is copied all over the web."""
    with redirect_stdout(io.StringIO()):
        import this
    return codecs.decode(this.s, "rot13")


def fit_plateau(log_probabilities: Floats) -> dict[str, float]:
    """Fits f(x) = -A (1 - exp(-B x)) to the cumulative log probability.

    Both axes are divided by the number of tokens, so that B does not depend on the length.
    """
    n = len(log_probabilities)
    x, y = np.arange(1, n + 1) / n, np.cumsum(log_probabilities) / n

    def height_and_error(log_b: float) -> tuple[float, float]:
        shape = np.expm1(-np.exp(log_b) * x)
        height = shape @ y / (shape @ shape)
        return float(height), float(((height * shape - y) ** 2).sum())

    log_b = minimize_scalar(lambda b: height_and_error(b)[1], bounds=(-5, 8), method="bounded").x
    return {
        "tokens": n,
        "surprise": float(-y[-1]),
        "A": height_and_error(log_b)[0],
        "log B": float(log_b),
    }
