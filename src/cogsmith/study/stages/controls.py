"""A stage for each of GeCCo's control experiments."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.code_hashes import code_hash
from cogsmith.console import progress
from cogsmith.fits.people import FitSettings, held_out_nll
from cogsmith.fits.result import Fit, Row
from cogsmith.llm.interface import LLM, LLMSettings
from cogsmith.llm.recorder import RecordedLLM, open_llm
from cogsmith.migrations.replies import as_version_1, cache_version_1_replies
from cogsmith.models.contract import Model
from cogsmith.papers.gecco import contamination, identification
from cogsmith.papers.gecco.agents import LEARNERS, judge_generation, simulate_agents
from cogsmith.search.proposers.brief import brief_for
from cogsmith.search.proposers.prompt import opening
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.verdict import WINNER
from cogsmith.storage import fingerprint, read_record, resumable, write_record
from cogsmith.study.params import RESULT, Params, control_folder, verdict_folder
from cogsmith.study.sources import open_reader, record_test, study_task
from cogsmith.study.stages.logs import CONTROLS, as_inputs, tracker
from cogsmith.study.stages.searches import SearchWork, search_and_log, search_work
from cogsmith.study.tracker import Tracker
from cogsmith.tasks.task import Task


def vary_search(params: Params, task: str, condition: str, llm: str) -> None:
    log, folder = tracker(params), control_folder(task, condition, llm)
    subject, settings, proposer, fitting = _persistent(params, study_task(params, task), llm)
    if condition == "own_template":
        once = {"runs": 1, "iterations": 1, "candidates": params.controls.programs, "reruns": 2}
        asking = settings.changed(protocol="function", without=["template"], **once)
        writer = proposer.changed(max_tokens=params.controls.code_tokens)
        written = search_to_folder(subject, folder / "template", asking, writer, fitting)
        # The first that works, not the best: picking would already be a search.
        if not (first := next((c.fit for c in written.candidates if c.fit), None)):
            return
        brief = replace(subject.brief, template=replace(first.model, name="template"))
        subject = replace(subject, brief=brief)
    elif condition == "aic":
        settings = settings.changed(metric="aic")
    else:
        settings = settings.changed(without=[condition.removeprefix("no_")])
    work = SearchWork(subject, settings, proposer, fitting)
    search_and_log(log, CONTROLS, f"{task}, {condition}", work, folder / "search", as_inputs(task))


def generate(params: Params, agent: str, llm: str) -> None:
    log, folder = _simulated(params), control_folder(agent, llm)
    changes = params.controls.agent_search
    agents = simulate_agents(agent, params.section("search", SearchSettings, **changes).seed)
    work = _persistent(params, agents.task, llm, **changes)
    found = search_and_log(log, CONTROLS, agent, work, folder / "search", {})
    record = judge_generation(agents, found, work.fitting.unhurried())
    log = replace(log, started=found.times[-1])
    scores = pd.DataFrame({"bic": record["bic"]})
    _save(log, f"generate {agent} with {found.label}", folder, record, scores)


def identify_heuristics(params: Params, llm: str) -> None:
    log = _simulated(params)
    controls, seed = params.controls, params.section("search", SearchSettings).seed
    asked = (controls.identification_runs, controls.identification_trials, seed)
    folder = control_folder("heuristics", llm)
    with _recorded(params, llm, controls.reasoning_tokens, asked, folder) as model:
        answers = identification.identify_heuristics(model, *asked)
    scores = answers.groupby("style")[["correct"]].mean()
    record = {"answers": answers.to_dict("list")}
    _save(log, f"identify heuristics with {llm}", folder, record, scores)


def identify_learners(params: Params, llm: str) -> None:
    log = _simulated(params)
    fitting = params.section("fitting", FitSettings).unhurried()
    folder = control_folder("learners", llm)
    with _recorded(params, llm, params.controls.code_tokens, fitting.seed, folder) as model:
        record = identification.identify_learners(model, params.controls.programs, fitting)
    scores = pd.DataFrame(
        {"by_bic": record["by_bic"], "by_program": record.get("test", np.nan)}, LEARNERS
    )
    _save(log, f"identify learners with {llm}", folder, record, scores)


def logprober(params: Params, llm: str) -> None:
    log = tracker(params)
    texts = {
        "memorised control": contamination.memorised_text(),
        "novel control": contamination.NOVEL,
    }
    texts |= {
        f"{name} prompt": opening(brief_for(study_task(params, name)), 0) for name in params.tasks
    }
    reader = open_reader(params, llm)
    curves = {name: reader.token_log_probabilities(text) for name, text in texts.items()}
    fits = {name: contamination.fit_plateau(curve) for name, curve in curves.items()}
    sums = {name: x.cumsum().round(3).tolist() for name, x in curves.items()}
    folder, record = control_folder("logprober", llm), {"fits": fits, "curves": sums}
    _save(log, f"LogProber on {llm}", folder, record, pd.DataFrame(fits).T)


def explainable_variance(params: Params, task: str, reader_name: str) -> None:
    from cogsmith.papers.gecco.variance import compare_with_reader, read_participant

    log = tracker(params)
    loaded, reader = study_task(params, task), open_reader(params, reader_name)
    people, read = loaded.participants("test"), []
    key = (
        params.llm(reader_name, LLMSettings).model,
        repr(loaded.spec),
        code_hash(read_participant),
        code_hash(open_reader),
    )
    with resumable(f"variance-{fingerprint(key)}") as state:
        for person in progress(f"reading {task}", people, unit="participant"):
            if not (path := state / f"{fingerprint(person.to_json())}.json").exists():
                write_record(path, {"nll": read_participant(reader, loaded, person)})
            read.append(read_record(path)["nll"])
    record_test(task, f"explainable_variance, with {reader_name}", [Model(reader_name, key[0])])
    whole, held_out = np.transpose(read)
    fitting, rows = params.section("fitting", FitSettings).unhurried(), {}
    for llm in params.controls.llms:
        first = Fit.from_json(read_record(verdict_folder(task, llm) / "verdict.json")["fits"][0])
        if first.model.name == WINNER:
            ours = held_out_nll(first.model, loaded.layout, people, fitting)
            rows[f"{llm}, as in the paper"] = compare_with_reader(first.values("nll"), whole)
            rows[f"{llm}, held-out choices"] = compare_with_reader(ours, held_out)
    folder, record = control_folder("variance", task, reader_name), {"rows": rows, "nll": read}
    _save(log, f"{reader_name} reads {task}", folder, record, pd.DataFrame(rows).T, task)


def _persistent(params: Params, task: Task, llm: str, **changes: Any) -> SearchWork:
    """In a control, a round in which everything fails is a result."""
    work = search_work(params, task, llm, **changes)
    return work._replace(llm=work.llm.changed(give_up=False))


def _simulated(params: Params) -> Tracker:
    return replace(tracker(params), simulated=True)


@contextmanager
def _recorded(params: Params, llm: str, max_tokens: int, asked: Any, folder: Path) -> Iterator[LLM]:
    """Its replies survive a kill, and end up beside the result."""
    settings = params.llm(llm, LLMSettings).changed(max_tokens=max_tokens)
    cache_version_1_replies(folder.name, settings, as_version_1(settings), asked)
    yield (recorded := RecordedLLM(open_llm(settings, folder.name), settings))
    recorded.save_to(folder, {})


def _save(
    log: Tracker, name: str, folder: Path, record: Row, scores: pd.DataFrame, task: str = ""
) -> None:
    write_record(folder / RESULT, record)
    inputs = as_inputs(task) if task else {}
    log.record(CONTROLS, name, {"control": folder.name}, inputs, folder, scores)
