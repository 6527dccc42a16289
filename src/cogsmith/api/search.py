"""The search and its one test, as the commands and the Python API offer them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from cogsmith.api.library import rates_in
from cogsmith.api.models import Data, ledger_here, open_task
from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import Features, Learner, noise_ceiling
from cogsmith.fits.people import FitSettings
from cogsmith.llm.cache import read_settings
from cogsmith.papers.arithmetic_gpt.baselines import BASELINES, rivals_for
from cogsmith.papers.gecco.rate_verdict import score_rates
from cogsmith.search import rates
from cogsmith.search.record import Search, load_search
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import proposers
from cogsmith.search.subject import task_subject
from cogsmith.search.verdict import WINNER, ComparisonSettings, judge
from cogsmith.tasks.rates import splits_of_search
from cogsmith.tasks.task import GivenTask


def discover(
    task: GivenTask | pd.DataFrame,
    out: str | Path,
    *,
    data: Data = None,
    llm: Mapping[str, Any] | Literal["none"] | None = None,
    search: Mapping[str, Any] | None = None,
    fitting: Mapping[str, Any] | None = None,
    checkpoint: str | Path | None = None,
) -> Search:
    """Searches on the validation split and saves to `out`. Settings follow params.yaml.

    The mechanism library searches first, and an `llm`, if there is one, goes on from its models.
    With `search={"library": False}`, the LLM searches alone.

    `task` may be a table of choice rates. Its reference is then the probe on `checkpoint`, or else
    the trees.
    """
    settings, llm_settings = proposers({"backend": "none"} if llm == "none" else llm, search)
    fit_settings = FitSettings.parse(fitting or {}, "fitting")
    has_llm = llm_settings.backend != "none"
    if llm_settings.backend == "replay":
        settings = load_search(llm_settings.model).settings
    if (table := rates_in(task, data)) is None:
        subject = task_subject(open_task(task, data, shows_splits=True))
    else:
        n_shown = settings.regret_problems if has_llm else 0
        learner = _probe(checkpoint) if checkpoint else BASELINES["trees"]
        reference = rates.reference_predictions(table, *learner) if n_shown else None
        subject = rates.rates_subject("rates", table, reference, n_shown)
    return search_to_folder(subject, Path(out), settings, llm_settings, fit_settings)


def score_on_test(
    task: GivenTask | pd.DataFrame,
    search: str | Path,
    *,
    data: Data = None,
    checkpoint: str | Path | None = None,
) -> pd.DataFrame:
    """Compares a finished search's winner with the other models on the test split."""
    found = load_search(search)
    if not (winner := found.winner):
        raise CogsmithError(f"The search in {search} found no valid model.")
    metric, seen = found.settings.metric, set(found.participants_seen)
    if (table := rates_in(task, data)) is None:
        loaded = open_task(task, data, shows_splits=True)
        if both := seen & set(loaded.ids_in("test")):
            raise CogsmithError(
                f"Participant {min(both)} was part of the search, and cannot test it."
            )
        fitting = FitSettings.parse(read_settings(Path(search))["fitting"])
        verdict = judge(
            loaded, winner.model, metric, ComparisonSettings(), fitting, found.controls()
        )
        if ledger := loaded.ledger or ledger_here(task, data):
            ledger.record_scoring(
                f"search in {Path(search).name}",
                {x.name: x.source for x in [x.model for x in verdict.fits]},
            )
        return verdict.table
    n_choices = found.template.participants[0].n_choices
    if not (splits := splits_of_search(table, found.participants_seen, n_choices)):
        raise CogsmithError(f"The search in {search} was made on other problems than these.")
    rivals = rivals_for(table) | ({"probe": _probe(checkpoint)} if checkpoint else {})
    fits = {WINNER: winner, **found.controls(), "template": found.template}
    scores = score_rates(fits, rivals, splits.validation, splits.test, metric)
    if ceiling := noise_ceiling(splits.test):
        scores.loc[len(scores), ["model", "r2"]] = ["noise ceiling", ceiling]
    if ledger := ledger_here(task, data):
        ledger.record_scoring(
            f"search in {Path(search).name}", {x.name: x.source for x in [winner.model]}
        )
    return scores


def _probe(checkpoint: str | Path) -> tuple[Learner, Features]:
    from cogsmith.papers.arithmetic_gpt.embeddings import probe_baseline
    from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
    from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings

    return probe_baseline(load_checkpoint(Path(checkpoint)).model, ProbeSettings())
