"""One trial's distribution of choice and time, to draw from and to sum up."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from cogsmith.responses import diffusions, processes
from cogsmith.responses.choices import pick
from cogsmith.responses.diffusions import DELAY, FULL_DIFFUSION
from cogsmith.responses.family import Summary
from cogsmith.responses.mixtures import KIND, UNIFORM, WEIGHT, Floats, parts_of
from cogsmith.responses.processes import LEAST_INSIDE, SOONEST
from cogsmith.responses.special import MOST_NODES, NODE_WEIGHTS, NODES

_LATEST = 1e9  # seconds
_MOST_STEPS = 100  # towards a quantile
_MOST_TRIES = 2000  # at a trial that is answered in time
_CUTS = (1e-7, 0.9, 1 - 1e-7)  # the quantiles between which a density is integrated


@dataclass(frozen=True)
class Timing:
    """Of a timed choice, in seconds. Only times between `earliest` and `deadline` are scored."""

    field: str
    offset: int  # of the time, which is NaN if there is none
    earliest: float
    deadline: float | None
    contaminants: float  # the share of responses that are guesses at a random time
    longest: float  # that such a guess may take
    typical: float
    # The slot of each trial's deadline, if they differ. `deadline` is then the latest.
    own_deadline: int | None = None
    withheld: int = -1  # the option that is no response, as in go/no-go

    def in_trial(self, row: list[float]) -> "Timing":
        if self.own_deadline is None:
            return self
        deadline = row[self.own_deadline]
        return replace(self, deadline=deadline, longest=min(deadline, self.longest))

    @property
    def limits(self) -> tuple[float, float, float, float]:
        return self.earliest, self.deadline or math.inf, self.longest, self.contaminants


def draw_trial(
    timing: Timing, numbers: list[float], offered: list[float], rng: np.random.Generator
) -> list[float]:
    """A choice and a time that would be scored."""
    parts = list(parts_of(numbers))
    is_fixed = len(parts) == 1 and parts[0][KIND] != FULL_DIFFUSION
    for _ in range(0 if rng.random() < timing.contaminants else 1 if is_fixed else _MOST_TRIES):
        part = parts[pick([x[WEIGHT] for x in parts], rng) if len(parts) > 1 else 0]
        if part[KIND] == UNIFORM:
            break
        if part[KIND] == FULL_DIFFUSION:
            part = diffusions.realised(part, rng)
        process = _Process(timing, tuple(part), tuple(offered))
        if process.inside >= (LEAST_INSIDE if is_fixed else max(rng.random(), LEAST_INSIDE)):
            return process.draw(rng)
    choice = pick(offered, rng)
    time = rng.uniform(timing.earliest, timing.longest)
    return [choice, math.nan if choice == timing.withheld else time]


def trial_summary(
    timing: Timing, numbers: list[float], offered: list[float], choice: int | None, time: float
) -> Summary:
    """The `median` time leaves guesses out; the rest has them. `choice` is None unless it is
    scored. Times are ranked among those of responses."""
    trial = _trial(timing, tuple(numbers), tuple(offered))
    found: Summary = {"probabilities": trial.probabilities}
    found |= {} if math.isnan(trial.median) else {"median": trial.median}
    if choice is not None:
        given = (timing.withheld, choice, time, timing.limits)
        found["likelihood"] = math.exp(processes.log_joint(numbers, offered, *given))
        if choice != timing.withheld and time < timing.limits[1]:
            found |= dict.fromkeys(("below", "up_to"), trial.rank(time))
    return found


@dataclass(frozen=True)
class _Process:
    """One part of a mixture."""

    timing: Timing
    part: tuple[float, ...]
    offered: tuple[float, ...]

    def draw(self, rng: np.random.Generator) -> list[float]:
        if self.timing.withheld >= 0 and rng.random() * self.inside >= self.answered:
            return [self.timing.withheld, math.nan]
        time = self.quantile(rng.uniform(1e-12, 1 - 1e-12))
        densities = self._densities(time)
        return [pick(densities if any(densities) else self._timed, rng), time]

    @cached_property
    def _timed(self) -> list[float]:
        return [x * (option != self.timing.withheld) for option, x in enumerate(self.offered)]

    @cached_property
    def _at_first(self) -> float:
        return self._undecided(self.timing.earliest)

    @cached_property
    def answered(self) -> float:
        """The chance of a response at a time that is scored."""
        return self.answered_by(self.timing.limits[1])

    def answered_by(self, time: float) -> float:
        return self._at_first - self._undecided(time)

    @property
    def inside(self) -> float:
        """The chance of a trial that is scored."""
        return self.answered if self.timing.withheld < 0 else self._at_first

    def _undecided(self, time: float) -> float:
        return processes.undecided(self.part, self.offered, self.timing.withheld, time)

    def _densities(self, time: float) -> list[float]:
        return [
            is_timed and math.exp(processes.log_density(self.part, self.offered, option, time))
            for option, is_timed in enumerate(self._timed)
        ]

    def quantile(self, share: float) -> float:
        """Newton's method on the log of the decision time, which falls back on halving."""
        onset = processes.onset(self.part)
        low = math.log(max(self.timing.earliest - onset, SOONEST))
        high = math.log(min(self.timing.limits[1] - onset, _LATEST))
        guess = min(max(math.log(self.timing.typical / 2), low), high)
        for _ in range(_MOST_STEPS):
            decided = math.exp(guess)
            excess = share * self.answered - self.answered_by(onset + decided)
            low, high = (guess, high) if excess > 0 else (low, guess)
            slope = decided * sum(self._densities(onset + decided))
            move = min(max(excess / (slope + 1e-300), -1.5), 1.5)
            guess = guess + move if low <= guess + move <= high else (low + high) / 2
            if min(abs(move), high - low) < 1e-5:
                break
        return onset + math.exp(guess)

    def masses(self) -> Floats:
        """Each option's part of `inside`."""
        timing = self.timing
        if timing.withheld >= 0:
            masses = np.full(2, self.answered)
            masses[timing.withheld] = self.inside - self.answered
            return masses
        if self.part[KIND] in (diffusions.DIFFUSION, FULL_DIFFUSION):
            if not all(self.offered):
                return np.multiply(self.offered, self.inside)
            first, last = (
                processes.undecided(self.part, self.offered, 0, x) for x in timing.limits[:2]
            )
            return np.array([self.inside - first + last, first - last]).clip(0)
        ends = [math.log(self.quantile(x) - self.part[DELAY]) for x in _CUTS]
        spans = np.diff(ends)[:, None]
        decided = np.exp(np.array(ends[:-1])[:, None] + spans * NODES[-MOST_NODES:])
        densities = [self._densities(self.part[DELAY] + x) for x in decided.ravel().tolist()]
        masses = (decided * spans * NODE_WEIGHTS[-MOST_NODES:]).ravel() @ densities
        return np.asarray(self.inside * masses / masses.sum())


@dataclass(frozen=True)
class _Trial:
    timing: Timing
    weighted: list[tuple[float, _Process]]  # so that their `inside` and the guesses sum to 1
    guesses: float
    guessed: Floats  # each option's share of those

    @cached_property
    def probabilities(self) -> list[float]:
        own = sum(weight * process.masses() for weight, process in self.weighted)
        return list((own + self.guesses * self.guessed).tolist())

    @cached_property
    def median(self) -> float:
        answering = [(x, y) for x, y in self.weighted if y.answered >= LEAST_INSIDE]
        medians = [process.quantile(0.5) for _, process in answering] or [math.nan]
        low, high = min(medians), max(medians)
        while high - low > 1e-5:
            middle = (low + high) / 2
            excess = sum(x * (y.answered_by(middle) - y.answered / 2) for x, y in answering)
            low, high = (low, middle) if excess > 0 else (middle, high)
        return low

    def rank(self, time: float) -> float:
        timing = self.timing
        strays = self.guesses * (0.5 if timing.withheld >= 0 else 1)
        sooner = strays * min(1, (time - timing.earliest) / (timing.longest - timing.earliest))
        sooner += sum(weight * process.answered_by(time) for weight, process in self.weighted)
        whole = strays + sum(weight * process.answered for weight, process in self.weighted)
        return sooner / max(whole, 1e-300)


@lru_cache(256)  # trials of one condition are alike
def _trial(timing: Timing, numbers: tuple[float, ...], offered: tuple[float, ...]) -> _Trial:
    parts = list(parts_of(numbers))
    weighted = [(x[WEIGHT], _Process(timing, x, offered)) for x in parts if x[KIND] != UNIFORM]
    weighted = [(x, process) for x, process in weighted if process.inside >= LEAST_INSIDE]
    uniform = sum(x[WEIGHT] for x in parts if x[KIND] == UNIFORM)
    inside = sum(weight * process.inside for weight, process in weighted)
    scale = (1 - timing.contaminants) / ((inside + uniform) or 1)
    weighted = [(scale * weight, process) for weight, process in weighted]
    return _Trial(timing, weighted, 1 - scale * inside, np.divide(offered, sum(offered)))
