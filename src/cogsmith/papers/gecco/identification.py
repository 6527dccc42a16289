"""Can an LLM tell which of two known models made some data?"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cogsmith.console import progress
from cogsmith.fits.likelihood import call_function
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.llm.dialect import advice_on
from cogsmith.llm.interface import LLM, Guidance, LLMUnavailable, Request
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import ModelError
from cogsmith.papers.gecco.agents import HEURISTICS, LEARNERS, NOISES, Agents, simulate_agents
from cogsmith.search.proposers.brief import narrate
from cogsmith.search.proposers.prompt import fenced
from cogsmith.search.proposers.replies import functions_in
from cogsmith.search.settings import SYSTEM
from cogsmith.storage import seed_from
from cogsmith.tasks.layout import Trials

STYLES = {
    "vanilla": "",
    "step back": "First say in one sentence what principle separates the two models.",
    "chain of thought": "Think step by step, and check the trials against each model.",
}
_QUESTION = "Which model made these choices? End with 'Answer: model 1' or 'Answer: model 2'."
_ANSWER = "Answer: model"
_PROGRAM = (
    "Write a Python function identify(choices, rewards). It gets one person's choices and rewards "
    "as NumPy arrays, and returns 1 if model 1 made them and 2 if model 2 did. It cannot use "
    "`task`. np, minimize and differential_evolution are given."
)
_GIVEN = "from scipy.optimize import differential_evolution, minimize\n\n\n"
_SECONDS_PER_AGENT = 5


def _ask(llm: LLM, requests: list[Request]) -> list[str]:
    replies = [reply for _, reply in sorted(llm.complete(requests), key=lambda pair: pair[0])]
    # It would otherwise be scored as a wrong answer.
    if error := next((reply.error for reply in replies if reply.error), None):
        raise LLMUnavailable(f"A request failed: {error}. {advice_on(error)} Run again to resume.")
    if all(reply.truncated and not reply.text for reply in replies):
        raise LLMUnavailable(
            "The LLM was cut off while reasoning. Raise `controls.reasoning_tokens` and "
            "`controls.code_tokens` to some thousands."
        )
    return [reply.text for reply in replies]


def _candidates(sources: list[str]) -> str:
    return "\n\n".join(f"Model {n}:\n{fenced(source)}" for n, source in enumerate(sources, 1))


def _one_digit(reply: str) -> Guidance:
    written = reply.rpartition(_ANSWER)[2]
    return "done" if written in (" 1", " 2") else "continue" if written == " " else "redo_token"


def identify_heuristics(llm: LLM, runs: int, n_trials: int, seed: int) -> pd.DataFrame:
    """A row a heuristic, noise, run and style. The true model is first in every other run."""
    rows = []
    for heuristic, noise in progress("identifying", [(h, n) for h in HEURISTICS for n in NOISES]):
        task = simulate_agents(f"{heuristic}_{noise}", seed, diagnostic=True).task
        for run, person in enumerate(task.participants()[:runs]):
            order = HEURISTICS[:: 1 if run % 2 else -1]
            trials = [narrate(task.spec, task.layout, row) for row in person.rows[:n_trials]]
            shown = _candidates([find_model(task, name).source for name in order])
            prompt = "\n\n".join([task.spec.description, shown, "\n".join(trials), _QUESTION])
            answers = _answers(llm, prompt, seed_from(seed, heuristic, noise, run))
            for style, answer in answers.items():
                correct = answer == order.index(heuristic) + 1
                rows.append((heuristic, noise / 100, run, style, answer, correct))
    return pd.DataFrame(rows, columns=["truth", "noise", "run", "style", "answer", "correct"])


def _answers(llm: LLM, prompt: str, seed: int) -> dict[str, int]:
    """The LLM reasons, if the style asks it to, and is led to its answer; 0 for none."""
    requests = {
        style: Request(SYSTEM, f"{prompt} {cue}".strip(), seed_from(seed, style))
        for style, cue in STYLES.items()
    }
    thinking = [style for style, cue in STYLES.items() if cue]
    thoughts = dict(zip(thinking, _ask(llm, [requests[style] for style in thinking]), strict=True))
    closing = []
    for style, request in requests.items():
        thought = thoughts.get(style, "").partition(_ANSWER)[0].strip()
        closing.append(replace(request, prefill=f"{thought}\n{_ANSWER}".lstrip(), guide=_one_digit))
    found = [re.findall(rf"{_ANSWER}\W*([12])", x, re.IGNORECASE) for x in _ask(llm, closing)]
    return {style: int(x[-1]) if x else 0 for style, x in zip(STYLES, found, strict=True)}


def against_chance(answers: pd.DataFrame) -> dict[str, float]:
    """For each style of prompt, the two-sided p of its share of right answers against a half."""
    by_style = answers.groupby("style", sort=False)["correct"]
    return {style: stats.binomtest(int(x.sum()), len(x)).pvalue for style, x in by_style}


def identify_learners(llm: LLM, n_programs: int, fitting: FitSettings) -> dict[str, Any]:
    """The LLM writes programs. The best on the validation agents is scored on the test agents."""
    groups = [simulate_agents(name, fitting.seed) for name in LEARNERS]
    shown = _candidates([agents.truth.source for agents in groups])
    prompt = "\n\n".join([groups[0].task.spec.description, shown, _PROGRAM])
    prefill = "```python\ndef identify(choices, rewards):"
    requests = [
        Request(SYSTEM, prompt, seed_from(fitting.seed, index), prefill, _until_fence)
        for index in range(n_programs)
    ]
    programs: list[dict[str, Any]] = []
    for reply in _ask(llm, requests):
        source = _GIVEN + "\n\n\n".join(functions_in(reply)) + "\n"
        try:
            accuracy = float(np.mean(_accuracies(source, groups, "validation")))
            programs.append({"source": source, "validation": accuracy})
        except ModelError as error:
            programs.append({"source": source, "error": error.reason})
    record: dict[str, Any] = {"programs": programs, "by_bic": _by_bic(groups, fitting)}
    if valid := [program for program in programs if "validation" in program]:
        record["best"] = best = max(valid, key=lambda program: program["validation"])["source"]
        try:
            record["test"] = _accuracies(str(best), groups, "test")
        except ModelError as error:
            record["test_error"] = error.reason
    return record


def _until_fence(reply: str) -> Guidance:
    return "done" if reply.count("```") > 1 else "continue"


def _accuracies(source: str, groups: list[Agents], split: str) -> list[float]:
    """For each kind of agent. Each agent has a process to itself, so order gives nothing away."""
    shares = []
    for truth, agents in enumerate(groups, 1):
        answers = [_run(source, agents, person) for person in agents.task.participants(split)]
        shares.append(float(np.mean(np.equal(answers, truth))))
    return shares


def _run(source: str, agents: Agents, person: Trials) -> float:
    arguments = {
        f"{name}s": person.rows[:, agents.task.layout.field(name).offset].astype(int).tolist()
        for name in ("choice", "reward")
    }
    [answer] = call_function(source, "identify", [arguments], _SECONDS_PER_AGENT)
    if isinstance(answer, str):
        raise ModelError("runtime", answer)
    if answer not in (1, 2):
        raise ModelError("contract", f"it returned {answer:g}, not 1 or 2")
    return answer


def _by_bic(groups: list[Agents], fitting: FitSettings) -> list[float]:
    """What fitting both models achieves on the test agents: a yardstick for the programs."""
    shares = []
    for truth, agents in enumerate(groups):
        people, layout = agents.task.participants("test"), agents.task.layout
        scores = [fit_model(g.truth, layout, people, fitting).values("bic") for g in groups]
        shares.append(float(np.mean(np.argmin(scores, axis=0) == truth)))
    return shares
