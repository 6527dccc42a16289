"""Why a winner won: the front, what each of its parts is worth, and who found what."""

from collections.abc import Mapping

from cogsmith.fits.result import Row
from cogsmith.models import contract
from cogsmith.search.population import Population
from cogsmith.search.record import TEMPLATE, Arm, Candidate, Explanation
from cogsmith.search.selection import Selection, n_lines

ARMS: dict[Arm, str] = {"library": "library alone", "llm": "LLM alone", "both": "both"}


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
    ]
    worth = []
    for part in winner.parts:
        row = {"proposer": "library", **part}
        if part.get("without") and (rest := everyone.named(part["without"])).fit:
            row |= selection.gap(rest, winner)
            kept = {x["name"] for x in everyone.candidate(part["without"]).parts}
            gone = [x["name"] for x in winner.parts if x["name"] not in (*kept, part["name"])]
            row["takes_with_it"] = gone if winner.arm == "library" else []
        worth.append(row)
    return Explanation(
        winner.name, "problems" if selection.by_problem else "people", arms, front, worth
    )


def losers(population: Population, picks: Mapping[Arm, Candidate]) -> set[str]:
    """Only what an arm has picked has its parts' removals, so only that can win later."""
    return {x.name for x in population.candidates} - {x.name for x in picks.values()}


def _summary(one: Candidate, everyone: Population) -> Row:
    by = {"library": "library", "llm": "LLM", "both": "LLM, from the library"}[one.arm]
    described = one.job if one.arm == "library" else ", ".join(contract.bounds_of(one.source))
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
