"""The stage that turns the control experiments into their section of the report."""

from pathlib import Path
from typing import Any

import pandas as pd

from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.gecco import control_tables as tables
from cogsmith.papers.gecco.identification import against_chance
from cogsmith.papers.gecco.regressions import FULL, ablation_effects, llm_effects
from cogsmith.report.sections import Item, Section
from cogsmith.search.record import Search, load_search
from cogsmith.storage import read_record
from cogsmith.study.params import RESULT, Params, control_folder, search_folder
from cogsmith.study.stages.sections import save_section


def controls_report(params: Params) -> None:
    controls, parts = params.controls, list[tables.Part]()

    def result(*names: str) -> dict[str, Any]:
        return read_record(control_folder(*names) / RESULT)

    for llm in controls.llms:
        if controls.tasks and controls.conditions:
            searches = _varied(params, llm)
            parts.append(tables.ablations(llm, ablation_effects(searches)))
            parts.append(tables.conditions(llm, searches))
        parts.append(tables.contamination(llm, result("logprober", llm)))
        answers = pd.DataFrame(result("heuristics", llm)["answers"])
        parts.append(tables.heuristics(llm, answers, against_chance(answers)))
        parts.append(tables.learners(llm, result("learners", llm)))
        if controls.agents:
            parts.append(tables.generation(llm, {a: result(a, llm) for a in controls.agents}))
    if controls.llms:
        own = [search_folder(task, llm) for task in params.tasks for llm in params.proposers]
        stored = [load_search(folder) for folder in own + list(map(Path, controls.stored))]
        features = {name: x.model_dump() for name, x in controls.features.items()}
        llms = dict.fromkeys(search.llm for search in stored)
        known = [llm for llm in llms if llm in features]
        unknown = [llm for llm in llms if llm not in features]
        parts.append(tables.llm_features(llm_effects(stored, features), known, unknown))
    for reader in controls.readers:
        parts.append(
            tables.variance(reader, {t: result("variance", t, reader) for t in params.tasks})
        )

    named = dict.fromkeys([*controls.llms, *controls.readers])
    recipe = "; ".join(f"{name} is {params.llm(name, LLMSettings).model}" for name in named)
    items: list[Item] = [item for part in parts for item in part.items]
    findings = [part.finding for part in parts if part.finding]
    save_section(params, "controls", Section("GeCCo's controls", f"{recipe}.", findings, items))


def _varied(params: Params, llm: str) -> dict[tuple[str, str], Search | None]:
    """By task and condition. There is no search if the LLM wrote no template that works."""
    searches: dict[tuple[str, str], Search | None] = {}
    for task in params.controls.tasks:
        searches[task, FULL] = load_search(search_folder(task, llm))
        for condition in params.controls.conditions:
            folder = control_folder(task, condition, llm) / "search"
            searches[task, condition] = load_search(folder) if folder.exists() else None
    return searches
