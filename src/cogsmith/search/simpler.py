"""Follows up an LLM's leading model with smaller ones."""

from collections.abc import Collection, Sequence

from cogsmith.fits.result import Row
from cogsmith.fits.scores import in_sample
from cogsmith.models import contract
from cogsmith.search.population import Population
from cogsmith.search.proposers.llm import LLMProposer
from cogsmith.search.proposers.simplifier import Simpler, simpler_models
from cogsmith.search.record import Candidate
from cogsmith.search.selection import MOST_NOISE, Selection

_MOST_STEPS = 6


def simplify_leader(proposer: LLMProposer, new: Sequence[Candidate]) -> None:
    """Drops or ties one parameter after another of a round's best model, while that helps."""
    population = proposer.population
    screened_by = in_sample(population.settings.metric)
    fitted = [x for x in new if x.fit and not x.duplicate_of]
    parent = min(fitted, key=population.score, default=None)
    for _ in range(_MOST_STEPS):
        if not (parent and parent.fit) or parent.duplicate_of:
            return
        ties = "tie" in population.settings.allowed_moves
        simpler = simpler_models(parent, proposer.evaluator, ties, _stand_ins(population))
        if not simpler or simpler[0].score > parent.fit.mean(screened_by) + MOST_NOISE:
            return
        [child] = _evaluated(proposer, parent, simpler[:1])
        is_no_worse = child.fit and population.score(child) <= population.score(parent) + MOST_NOISE
        parent = child if is_no_worse else None


def explained_pick(
    proposer: LLMProposer, selection: Selection, barred: Collection[str]
) -> Candidate:
    """Returns the pick. If it is the LLM's, it has a part for each parameter, with its removal."""
    population = proposer.population
    while (picked := selection.pick(population.ranked(), barred)).arm == proposer.arm and (
        picked.run and picked.n_parameters and not picked.parts
    ):
        drops = simpler_models(picked, proposer.evaluator, False, _stand_ins(population))
        children = _evaluated(proposer, picked, drops)
        removals = {x.parameter: child.name for x, child in zip(drops, children, strict=True)}
        parts = tuple(
            _part(name, picked, proposer) | {"without": removals.get(name)}
            for name in contract.bounds_of(picked.source)
        )
        population.amend(picked, parts=parts)
    return picked


def _stand_ins(population: Population) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for one in population.candidates:
        for part in one.parts if one.is_composed else ():
            for name, values in part.get("stand_ins", {}).items():
                found.setdefault(name, set()).update(values)
    return found


def _evaluated(
    proposer: LLMProposer, parent: Candidate, steps: Sequence[Simpler]
) -> list[Candidate]:
    n_made = sum(x.proposer == "simplifier" for x in proposer.population.candidates)
    stem = parent.name.partition("_")[0]
    children = [
        Candidate(
            f"{stem}_simpler{n_made + number}",
            parent.run,
            parent.iteration,
            step.source,
            proposer="simplifier",
            arm=parent.arm,
            parents=(parent.name,),
            job=step.job,
        )
        for number, step in enumerate(steps, 1)
    ]
    return proposer.evaluate(children, [step.point for step in steps])


def _part(name: str, picked: Candidate, proposer: LLMProposer) -> Row:
    """A parameter is another proposer's or the template's if the LLM was shown it by that name.
    It stands for a mechanism only beside the others of that: a `beta` alone is no delta rule."""
    population = proposer.population
    library_models = [x for x in population.ranked() if x.is_composed]
    shown = [part for x in library_models for part in x.parts if name in part["parameters"]]
    for part in shown:
        if set(part["parameters"]) <= contract.bounds_of(picked.source).keys():
            credited = {"name": f"{name}, of {part['name']}", "parameters": [name]}
            return {"proposer": part.get("proposer", "library"), **credited}
    is_given = name in contract.bounds_of(population.template.model.source)
    origin = "template" if is_given else shown[0].get("proposer", "library") if shown else "LLM"
    return {"name": name, "parameters": [name], "proposer": origin}
