"""How a signal is remembered. `engine/term_kernels.py` screens by the same rules, and a test holds
the two equal."""

from dataclasses import dataclass

FIRST_ODDS = 8.0  # by which a belief is multiplied or divided, until that is fitted


@dataclass(frozen=True)
class Memory:
    """In its lines, `memory` is the context's table, `cell` what is written, and `share` how much
    of the update that gets."""

    name: str
    update: str
    # With {it} for the signal: of an option, of an option's own events, and of one number.
    brought: str
    happened: str = ""
    was: str = ""
    rates: tuple[float, ...] = (0,)  # that are screened. One of them starts the fit
    read: str = "memory"
    has_counts: bool = False

    @property
    def rule(self) -> int:
        return MEMORIES.index(self)

    @property
    def has_rate(self) -> bool:
        return len(self.rates) > 1


LAST = Memory(
    "last",
    "memory[:] = 0\ncell += share * signal",
    "that brought {it} last time",
    "that was {event} last time",
    "was last time",
)
TRACE = Memory(
    "recent",
    "memory *= 1 - rate\ncell += rate * share * signal",
    "that has often brought {it} lately",
    "that has often been {event} lately",
    rates=(0.04, 0.15, 0.35, 0.65),
)
DELTA = Memory(
    "learned",
    "cell += rate * share * (signal - cell)",
    "that they have learned brings {it}",
    was="has been lately",
    rates=(0.04, 0.15, 0.45, 0.9),
)
SHARED_ERROR = Memory(
    "predicted",
    "cell += rate * share * (signal - cell @ share)",
    "from which they have learned to predict {it}",
    was="is predicted to be",
    rates=(0.04, 0.15, 0.35, 0.8),
)
MEAN = Memory(
    "mean",
    "count += share\ncell += share * (signal - cell) / count",
    "that has brought {it} on average",
    was="has been on average",
    has_counts=True,
)
TOTAL = Memory(
    "total",
    "cell += share * signal",
    "that has brought {it} in sum",
    "that has been {event} most often",
    was="has been in sum",
)
FAMILIARITY = Memory(
    "familiar",
    "cell += share",
    "",
    "that has been {event} most so far",
    read="np.log1p(memory)",
)
UNCERTAINTY = Memory(
    "untried",
    "cell += share",
    "",
    "that has been {event} least so far",
    read="1 / np.sqrt(1 + memory)",
)
BELIEF = Memory(
    "inferred",
    "cell *= odds ** (share * signal)\n"
    "memory[:] = (1 - rate) * memory / memory.sum() + rate / size",
    "that they infer now brings {it}",
    rates=(0.03, 0.1, 0.25, 0.5),
)
MEMORIES = (LAST, TRACE, DELTA, SHARED_ERROR, MEAN, TOTAL, FAMILIARITY, UNCERTAINTY, BELIEF)
