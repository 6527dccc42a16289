"""Chooses the simplest model within noise of the best, and says how sure that choice is."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from cogsmith.executor import parallel_map
from cogsmith.fits.result import Fit, Row
from cogsmith.search.record import TEMPLATE, Candidate
from cogsmith.search.settings import SearchSettings
from cogsmith.tasks.layout import Floats

# A standard error can be huge when one of few people gains much. A difference of 2 in a person's
# BIC is the most that Kass & Raftery (1995) call not worth more than a bare mention.
MOST_NOISE = 2.0
_ERRORS = 2  # not the usual one, since the best of hundreds of models is also the luckiest
_RESAMPLES = 1000
_NEAR_THE_TOP = 8  # models that a resample may favour, besides the front


@dataclass
class Selection:
    settings: SearchSettings
    # For choice rates: twice the NLL of each group of problems, which then stand for the people.
    by_problem: Callable[[Fit], Floats] | None = None
    _scores: dict[str, Floats] = field(default_factory=dict)

    def scores(self, candidate: Candidate) -> Floats:
        """For each person, such that their mean is the candidate's score."""
        if candidate.source not in self._scores:
            assert candidate.fit
            if self.by_problem:
                losses = self.by_problem(candidate.fit)
                values = losses * len(losses)
            else:
                values = candidate.fit.by_person(candidate.fit.values(self.settings.metric))
            self._scores[candidate.source] = values - values.mean()
        return self._scores[candidate.source] + candidate.score(self.settings.metric)

    def front(self, ranked: Sequence[Candidate]) -> list[Candidate]:
        """Of candidates from the best down, those that are smaller than every better one."""
        front: list[Candidate] = []
        for one in self._readable(ranked):
            front += [one] if not front or one.size < front[-1].size else []
        return front

    def pick(self, ranked: Sequence[Candidate], barred: Collection[str] = ()) -> Candidate:
        """Those that are `barred` have lost an earlier pick. They still count as the best."""
        contenders = self._contenders(ranked, barred)
        scores = np.array([self.scores(x) for x in contenders])
        return contenders[self._pick(contenders, scores, barred)]

    def gap(self, one: Candidate, other: Candidate) -> Row:
        """How much worse the first is, and in how many resamples it is worse at all."""
        gaps = self.scores(one) - self.scores(other)
        return {
            "gap": float(gaps.mean()),
            "se": float(_standard_error(gaps)) if len(gaps) > 1 else None,
            "worse": float((gaps[self._resamples(len(gaps))].mean(axis=1) > 0).mean()),
        }

    def stability(self, ranked: Sequence[Candidate]) -> dict[str, float]:
        """The share of resamples in which each contender would be picked."""
        contenders = self._contenders(ranked)
        scores = np.array([self.scores(x) for x in contenders])
        picks = [self._pick(contenders, scores[:, x]) for x in self._resamples(scores.shape[1])]
        return {x.name: picks.count(i) / len(picks) for i, x in enumerate(contenders)}

    def _readable(self, ranked: Sequence[Candidate]) -> list[Candidate]:
        most = self.settings.max_lines
        return [x for x in ranked if x.name == TEMPLATE or n_lines(x.source) <= most]

    def _contenders(
        self, ranked: Sequence[Candidate], barred: Collection[str] = ()
    ) -> list[Candidate]:
        readable = self._readable(ranked)
        front = self.front([x for x in ranked if x.name not in barred])
        wanted = {TEMPLATE, *(x.name for x in [*front, *readable[:_NEAR_THE_TOP]])}
        contenders = [x for x in readable if x.name in wanted]
        list(parallel_map(self.scores, contenders))  # for choice rates, each is a job
        return contenders

    def _pick(
        self, contenders: Sequence[Candidate], scores: Floats, barred: Collection[str] = ()
    ) -> int:
        """Nothing that is worse than the template can win. Between models of one size, the
        library's is preferred, so that an LLM is not credited with noise."""
        means = scores.mean(axis=1)
        gaps = scores - scores[means.argmin()]
        noise = (
            _ERRORS * _standard_error(gaps) if gaps.shape[1] > 1 else np.full(len(gaps), MOST_NOISE)
        )
        noise = noise if self.by_problem else np.minimum(noise, MOST_NOISE)
        template = next(i for i, x in enumerate(contenders) if x.name == TEMPLATE)
        near = np.flatnonzero((gaps.mean(axis=1) <= noise) & (means <= means[template]))

        def simplicity(index: int) -> tuple[bool, int, bool, bool, float]:
            one = contenders[index]
            return (
                one.name in barred,
                one.size,
                one.name != TEMPLATE,
                one.arm != "library",
                means[index],
            )

        return int(min(near.tolist(), key=simplicity))

    def _resamples(self, count: int) -> np.ndarray:
        return np.random.default_rng(self.settings.seed).integers(count, size=(_RESAMPLES, count))


def _standard_error(gaps: Floats) -> Floats:
    return np.asarray(gaps.std(axis=-1, ddof=1) / np.sqrt(gaps.shape[-1]))


def n_lines(source: str) -> int:
    return sum(bool(line.strip()) and line.split()[0][0] != "#" for line in source.splitlines())
