"""The search and its one test, as the commands and the Python API offer them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cogsmith.discovery.record import Search, load_search
from cogsmith.discovery.settings import SearchSettings
from cogsmith.discovery.trials import search_task
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLMSettings
from cogsmith.modeling.api import Data
from cogsmith.modeling.fitting import FitSettings
from cogsmith.modeling.task import load_task
from cogsmith.modeling.verdict import ComparisonSettings, judge


def discover(
    task: str | Path,
    out: str | Path,
    *,
    data: Data = None,
    llm: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    fitting: Mapping[str, Any] | None = None,
) -> Search:
    """Searches on the validation participants and saves to `out`. Settings follow params.yaml."""
    settings = SearchSettings.parse(search or {}, "search")
    llm_settings = LLMSettings.parse(llm or {}, "llm")
    fit_settings = FitSettings.parse(fitting or {}, "fitting")
    return search_task(load_task(task, data), Path(out), settings, llm_settings, fit_settings)


def score_on_test(task: str | Path, search: str | Path, *, data: Data = None) -> pd.DataFrame:
    """Compares a finished search's winner with the task's other models on the test participants."""
    found, loaded = load_search(search), load_task(task, data)
    if not found.winner:
        raise CogsmithError(f"The search in {search} found no valid model.")
    if seen := set(found.participants_seen) & set(loaded.ids_in("test")):
        raise CogsmithError(f"Participant {min(seen)} was part of the search, and cannot test it.")
    return judge(
        loaded, found.winner.model, found.settings.metric, ComparisonSettings(), FitSettings()
    ).table
