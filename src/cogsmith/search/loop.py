"""The search: the library and the grammar propose, an LLM goes on, and a winner is explained.

Given the same replies and fits it takes the same steps, so resuming is simply running it again.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cogsmith.console import progress, say
from cogsmith.search.composed import Composed, replay_composed, search_composed, try_ideas
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.ideas import ask_for_ideas, requests_for_ideas
from cogsmith.search.proposers.llm import LLMProposer, opening_for
from cogsmith.search.proposers.meter import BudgetSpent, Meter, diagnosis
from cogsmith.search.record import NO_LLM, Arm, Candidate, Search
from cogsmith.search.selection import Selection, explain, losers
from cogsmith.search.settings import SearchSettings
from cogsmith.search.simpler import explained_pick, simplify_leader
from cogsmith.search.subject import Subject


def run_search(
    subject: Subject,
    evaluator: Evaluator,
    meter: Meter | None,
    settings: SearchSettings,
    recorded: Search | None = None,
) -> Search:
    """`settings` names its protocol. Without a meter there is no LLM."""
    subject = replace(subject, brief=subject.brief.without(settings.without))
    if recorded:  # a template that the task file names from the library may have changed since
        subject = replace(subject, brief=replace(subject.brief, template=recorded.template.model))
    template = evaluator.fit(subject.brief.template)
    opening, cut = opening_for(subject, settings, meter) if meter else ("", None)
    selection = Selection(settings, subject.by_problem)
    library = Population(template, settings)
    found = Composed()
    if settings.library and recorded:
        found = replay_composed(recorded, library, evaluator, selection)
    elif settings.library:
        found = search_composed(subject, library, evaluator, selection)
    if meter and requests_for_ideas(settings):
        lines = ask_for_ideas(
            meter, opening, found.picks["grammar"], subject.brief.layout, settings
        )
        found = found if recorded else try_ideas(found, lines, library, evaluator, selection)
    picks = dict(found.picks)

    def proposer(arm: Arm, run: int, written: Sequence[Candidate] = ()) -> LLMProposer:
        assert meter and settings.protocol != "auto"
        given, screened = (library.candidates, found.screened) if arm == "both" else ([], ())
        population = Population(template, settings, [*given, *written])
        means = (settings.protocol, opening, meter, evaluator)
        return LLMProposer(subject, *means, population, arm, run, screened)

    arms: list[Arm] = ["both"] if meter and settings.library else []
    arms += ["llm"] if meter and (settings.llm_alone or not settings.library) else []
    runs = [proposer(arm, run) for run in range(1, settings.runs + 1) for arm in arms]
    times, stopped = _iterate(runs, settings)
    candidates = list(library.candidates)
    for arm in arms:
        written = [x for run in runs for x in _written(run.population, arm)]
        if settings.seeks_simplest and written:
            pooled = proposer(arm, 0, written)
            picks[arm] = explained_pick(pooled, selection, losers(library, picks))
            written = _written(pooled.population, arm)
        candidates += written
    everyone = Population(template, settings, candidates)
    notes = [note for note in (*found.notes, cut, stopped) if note]
    notes += _notes_on_llm(meter, candidates) if meter else []
    for note in notes:
        say(note)
    explanation = explain(everyone, picks, selection) if settings.seeks_simplest else None
    return Search(
        llm=meter.settings.model if meter else NO_LLM,
        replay=False,
        settings=settings,
        template=template,
        candidates=tuple(candidates),
        prompt_tokens=meter.prompt_tokens if meter else 0,
        reply_tokens=meter.reply_tokens if meter else 0,
        notes=tuple(notes),
        screened=found.screened,
        n_terms=found.n_terms,
        ideas=found.ideas,
        explanation=explanation,
        times=times,
    )


def _written(population: Population, arm: Arm) -> list[Candidate]:
    return [x for x in population.candidates if x.arm == arm and not x.is_composed]


def _notes_on_llm(meter: Meter, candidates: Sequence[Candidate]) -> list[str]:
    proposals = [x for x in candidates if x.proposer == "llm"]
    if any(x.fit for x in proposals):
        return meter.notes()
    failed = [x for x in proposals if x.failure]
    why = f" {diagnosis(failed, meter)}" if failed else ""
    return [*meter.notes(), f"{meter.settings.model} wrote no valid new model.{why}"]


def _iterate(
    runs: Sequence[LLMProposer], settings: SearchSettings
) -> tuple[tuple[float, ...], str | None]:
    """Returns when each run began and the last ended, and a note if the budget stopped them."""
    starts: dict[int, float] = {}
    stopped = None
    total = len(runs) * settings.iterations
    with progress("searching", total=total, unit="iteration", disable=not runs, miniters=0) as bar:

        def show(run: LLMProposer) -> None:
            best = run.population.score(run.population.ranked()[0])
            bar.set_postfix(best=f"{best:.1f}", tokens=f"{run.meter.tokens:,}", refresh=False)
            bar.update(0)

        try:
            for run in runs:
                run.meter.on_reply = partial(show, run)
                starts.setdefault(run.run, time.time())
                for iteration in range(1, settings.iterations + 1):
                    new = run.iterate(iteration)
                    if settings.seeks_simplest:
                        simplify_leader(run, new)
                    show(run)
                    bar.update()
        except BudgetSpent:
            stopped = (
                f"The budget of {run.meter.settings.token_budget:,} tokens stopped the search in "
                f"run {run.run}, iteration {iteration}."
            )
    return (*starts.values(), time.time()), stopped
