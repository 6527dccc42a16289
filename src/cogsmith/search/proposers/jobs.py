"""What a capable LLM is shown of the population, and the job of each request in a round."""

import ast
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cogsmith.fits.result import Fit, Row
from cogsmith.fits.scores import SCORES
from cogsmith.models import contract
from cogsmith.search.population import Population
from cogsmith.search.proposers.prompt import fenced
from cogsmith.search.record import TEMPLATE, Candidate

JOBS = ("combine", "fix", "afresh", "simplify")
RULES = (
    "The function is called afresh for each {block}, so it remembers nothing of an earlier one. "
    "Its parameters are fitted to {fitted}. Helper functions are allowed. Each parameter costs, "
    "and so does each constant other than 0 and 1: do not freeze a parameter. Write at most "
    "{max_lines} lines, with names that a psychologist would use."
)
_SHOWN_WHOLE = 3  # models; the others get a line each
_RUNNERS_UP = 8
_LONGEST_IDEA = 160  # characters
_MOVES_SHOWN = 6
_TOGETHER = 0.8  # a correlation between parameters
_ANGLES = (
    "what people remember, and what they forget",
    "how people turn what they know into a choice",
    "how people think of the task, which may not be how it was built",
    "the simple rules of thumb that people may follow",
)
_ANSWER = "Answer with one whole function, and use every parameter."


@dataclass(frozen=True)
class Job:
    name: str
    instruction: str
    parents: tuple[str, ...]


def describe_population(
    population: Population, misfits: Sequence[str], screened: Sequence[Row]
) -> str:
    ranked = population.ranked()
    score = SCORES[population.settings.metric].title
    parts = [f"The best models so far. Their {score} includes any constants; lower is better."]
    for letter, one in zip("ABC", ranked[:_SHOWN_WHOLE], strict=False):
        parts.append(f"Model {letter}, {_standing(one, population)}:\n{fenced(one.source)}")
    if others := ranked[_SHOWN_WHOLE : _SHOWN_WHOLE + _RUNNERS_UP]:
        lines = [f"- {_summary(one)}: {_standing(one, population)}" for one in others]
        parts.append("\n".join(["Runners-up, whose ideas may help in combination:", *lines]))
    if gains := _library_gains(screened):
        parts.append("\n".join(["What mechanisms and terms gained when they were added:", *gains]))
    assert ranked[0].fit
    if lines := _parameters(ranked[0].fit):
        parts.append("\n".join(["Model A's fitted parameters:", *lines]))
    if misfits:
        lines = [f"{number}. {misfit}" for number, misfit in enumerate(misfits, 1)]
        parts.append("\n".join(["Where people and model A differ, the clearest first:", *lines]))
    return "\n\n".join(parts)


def plan_jobs(population: Population, n_misfits: int, count: int, iteration: int) -> list[Job]:
    """No two are alike. With fewer than four requests a round, the jobs take turns."""
    leaders = population.ranked()[:_SHOWN_WHOLE]
    is_blind = "feedback" in population.settings.without
    jobs: list[Job] = []
    for index in range(count):
        turn, position = divmod((iteration - 1) * count + index, len(JOBS))
        job = _job("afresh" if is_blind else JOBS[position], leaders, n_misfits, index // 4, turn)
        if n_alike := sum(x.instruction.startswith(job.instruction) for x in jobs):
            unusual = f" Pass over the {n_alike} most obvious way{'s' if n_alike > 1 else ''}."
            job = Job(job.name, job.instruction + unusual, job.parents)
        jobs.append(job)
    return [Job(x.name, f"{x.instruction} {_ANSWER}", x.parents) for x in jobs]


def _job(name: str, leaders: Sequence[Candidate], n_misfits: int, nth: int, turn: int) -> Job:
    best = leaders[0].name
    if name == "combine" and len(leaders) > 1:
        other = 1 + nth % (len(leaders) - 1)
        instruction = (
            f"Combine the ideas of model A and model {'ABC'[other]}, and of any runner-up that "
            "gained, in one model."
        )
        return Job(name, instruction, (best, leaders[other].name))
    if name == "simplify" and leaders[0].size > 1:
        instruction = (
            "Simplify model A: find one idea that does the work of two. Do not replace a "
            "parameter by a number."
        )
        return Job(name, instruction, (best,))
    if name != "afresh" and n_misfits:
        number = 1 + (nth + (name != "fix")) % n_misfits
        instruction = f"Change model A so that it explains difference {number}. You may rewrite it."
        return Job("fix", instruction, (best,))
    angle = _ANGLES[turn % len(_ANGLES)]
    return Job("afresh", f"Start afresh, with a theory of another kind. Think about {angle}.", ())


def _standing(one: Candidate, population: Population) -> str:
    score = population.score(one)
    text = f"score {score:.1f}, size {one.size}"
    names = {TEMPLATE, *(x.name for x in population.candidates)}
    parent = population.named(next((x for x in one.parents if x in names), TEMPLATE))
    if one.name == TEMPLATE:
        return f"the template, {text}"
    if one.proposer == "simplifier":  # its comments are still its parent's
        text = f"simplified by the step `{one.job}`, {text}"
    whose = "the template" if parent.name == TEMPLATE else "the model that it came from"
    return f"{text}, a gain of {population.score(parent) - score:.1f} over {whose}"


def _summary(one: Candidate) -> str:
    if one.is_composed:
        return one.job
    parameters = ", ".join(contract.bounds_of(one.source)) or "no parameters"
    said = ast.get_docstring(contract.model_function(contract.parse(one.source))) or ""
    idea = textwrap.shorten(said, _LONGEST_IDEA).rstrip(".")
    return f"{idea} ({parameters})" if idea else parameters


def _library_gains(screened: Sequence[Row]) -> list[str]:
    """Each as it was last tried, which is on the best model of that time."""
    gains = {
        row["move"].removeprefix("add "): row["gain"]
        for row in screened
        if row["move"].startswith("add ") and row["gain"] is not None and "," not in row["move"]
    }
    best = sorted(gains, key=lambda name: -gains[name])[:_MOVES_SHOWN]
    return [f"- {name}: {gains[name]:+.1f}" for name in best]


def _parameters(fit: Fit) -> list[str]:
    values = pd.DataFrame([person.parameters for person in fit.participants])
    at_bound = fit.share_at_bound()
    lines = []
    for name, column in values.items():
        line = f"- {name}: {column.median():.3g}"
        if len(values) > 1:
            line += f" (median; {column.min():.3g} to {column.max():.3g} across people)"
        if share := at_bound[name]:
            line += f", at a bound for {share:.0%} of people" if len(values) > 1 else ", at a bound"
        lines.append(line + (", with no effect" if name in fit.no_effect else ""))
    if len(values) > 3:
        for (one, other), r in values.corr("spearman").stack().items():
            if one < other and abs(r) >= _TOGETHER:
                lines.append(f"- {one} and {other} move together across people (r = {r:.2f})")
    return lines
