"""Chooses the simplest model within noise of the best, says how sure that is, and explains it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np

from cogsmith.executor import parallel_map
from cogsmith.fits.result import Row
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.search.population import Population
from cogsmith.search.record import TEMPLATE, Arm, Candidate, Explanation
from cogsmith.search.settings import SearchSettings
from cogsmith.tasks.layout import Floats

# A standard error can be huge when one of few people gains much. A difference of 2 in a person's
# BIC is the most that Kass & Raftery (1995) call not worth more than a bare mention.
MOST_NOISE = 2.0
Sized = TypeVar("Sized", bound=Any)
_ERRORS = 2  # not the usual one, since the best of hundreds of models is also the luckiest
_RESAMPLES = 1000
_NEAR_THE_TOP = 8  # models that a resample may favour, besides the front


def front_of(ranked: Sequence[Sized]) -> list[Sized]:
    """Of models from the best down, those that are smaller than every better one."""
    front: list[Sized] = []
    for one in ranked:
        if not front or one.size < front[-1].size:
            front.append(one)
    return front


ByProblem = Callable[[Model, Mapping[str, float]], Floats]


@dataclass
class Selection:
    settings: SearchSettings
    # For choice rates: twice the NLL of each group of problems, which then stand for the people.
    by_problem: ByProblem | None = None
    _scores: dict[str, Floats] = field(default_factory=dict)

    def scores(self, candidate: Candidate) -> Floats:
        """For each person, such that their mean is the candidate's score."""
        if candidate.source not in self._scores:
            assert candidate.fit
            if self.by_problem:
                losses = self.by_problem(
                    candidate.fit.model, candidate.fit.participants[0].parameters
                )
                values = losses * len(losses)
            else:
                values = candidate.fit.by_person(candidate.fit.values(self.settings.metric))
            self._scores[candidate.source] = values - values.mean()
        return self._scores[candidate.source] + candidate.score(self.settings.metric)

    def front(self, ranked: Sequence[Candidate]) -> list[Candidate]:
        return front_of(self._readable(ranked))

    def pick(self, ranked: Sequence[Candidate], barred: Collection[str] = ()) -> Candidate:
        """Those that are `barred` have lost an earlier pick. They still count as the best."""
        contenders = self._contenders(ranked, barred)
        scores = np.array([self.scores(x) for x in contenders])
        return contenders[self._pick(contenders, scores, barred)]

    def gap(self, one: Candidate, other: Candidate) -> Row:
        """How much worse the first is, and in how many resamples it is worse at all."""
        return self.gap_of(self.scores(one) - self.scores(other))

    def gap_of(self, gaps: Floats) -> Row:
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

    def is_within_noise(self, gaps: Floats, luck: Floats | float) -> Any:
        """Along the last axis, which is of the people. `luck` is what the better model was charged
        for choosing its terms, beyond the other. Noise allows for the same, so it counts once."""
        gaps = gaps + np.maximum(luck, 0)
        noise = _ERRORS * _standard_error(gaps) if gaps.shape[-1] > 1 else MOST_NOISE
        return gaps.mean(axis=-1) <= (noise if self.by_problem else np.minimum(noise, MOST_NOISE))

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
        library's or the grammar's is preferred, so that an LLM is not credited with noise."""
        means = scores.mean(axis=1)
        lucks = np.array([x.luck for x in contenders])
        best = means.argmin()
        is_near = self.is_within_noise(scores - scores[best], lucks[best] - lucks[:, None])
        template = next(i for i, x in enumerate(contenders) if x.name == TEMPLATE)
        near = np.flatnonzero(is_near & (means <= means[template]))

        def simplicity(index: int) -> tuple[bool, int, bool, bool, float]:
            one = contenders[index]
            return (
                one.name in barred,
                one.size,
                one.name != TEMPLATE,
                one.arm not in ("library", "grammar"),
                means[index],
            )

        return int(min(near.tolist(), key=simplicity))

    def _resamples(self, count: int) -> np.ndarray:
        return np.random.default_rng(self.settings.seed).integers(count, size=(_RESAMPLES, count))


def _standard_error(gaps: Floats) -> Floats:
    return np.asarray(gaps.std(axis=-1, ddof=1) / np.sqrt(gaps.shape[-1]))


def n_lines(source: str) -> int:
    return sum(bool(line.strip()) and line.split()[0][0] != "#" for line in source.splitlines())


ARMS: dict[Arm, str] = {
    "library": "library alone",
    "grammar": "with the grammar",
    "llm": "LLM alone",
    "both": "both",
}


def explain(
    everyone: Population, picks: Mapping[Arm, Candidate], selection: Selection
) -> Explanation:
    """`picks` has what each arm that ran would have chosen by itself."""
    ranked = everyone.ranked()
    winner = selection.pick(ranked, losers(everyone, picks))
    stability = selection.stability(ranked)
    shown = {x.name for x in [*selection.front(ranked), winner]} | {TEMPLATE}
    shown |= {name for name, share in stability.items() if share >= 0.1}
    front = [
        _summary(one, everyone)
        | selection.gap(one, selection.front(ranked)[0])
        | {"picked": stability.get(one.name, 0.0)}
        for one in sorted(ranked, key=lambda one: one.size)
        if one.name in shown
    ]
    arms = [
        {"arm": title} | (_summary(picks[arm], everyone) if arm in picks else {})
        for arm, title in ARMS.items()
        if arm != "grammar" or selection.settings.has_grammar
    ]
    worth = []
    for part in winner.parts:
        row = {"proposer": "library", **part}
        if part.get("without") and (rest := everyone.named(part["without"])).fit:
            row |= selection.gap(rest, winner)
            kept = {x["name"] for x in everyone.candidate(part["without"]).parts}
            gone = [x["name"] for x in winner.parts if x["name"] not in (*kept, part["name"])]
            row["takes_with_it"] = gone if winner.is_composed else []
        worth.append(row)
    units: Literal["people", "problems"] = "problems" if selection.by_problem else "people"
    return Explanation(winner.name, units, arms, front, worth, list(winner.left))


def losers(population: Population, picks: Mapping[Arm, Candidate]) -> set[str]:
    """Only what an arm has picked has its parts' removals, so only that can win later."""
    return {x.name for x in population.candidates} - {x.name for x in picks.values()}


def _summary(one: Candidate, everyone: Population) -> Row:
    by = {"llm": "LLM", "both": "LLM, from the library"}.get(one.arm, one.arm)
    by = "grammar, with an LLM's idea" if one.arm == "both" and one.is_composed else by
    described = one.job if one.is_composed else ", ".join(contract.bounds_of(one.source))
    return {
        "model": one.name,
        "by": TEMPLATE if one.name == TEMPLATE else by,
        "score": everyone.score(one),
        "size": one.size,
        "parameters": one.n_parameters,
        "shared": one.n_constants,
        "lines": n_lines(one.source),
        "is": described or "guessing",
    }
