"""Starts the ledger of a study from cogsmith 0.2.0 or before, with what its results show."""

from pathlib import Path

from cogsmith.storage import read_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params
from cogsmith.tasks.ledger import Ledger, read_scorings


def start_ledger(params: Params) -> None:
    """Whoever was searched on or tested stays in that split, and each verdict is one scoring."""
    recorded = {scoring["name"] for scoring in read_scorings(Path())}
    for task in params.tasks:
        ledger = Ledger(Path(), task)
        prepared = paths.task_record(task, "task")
        is_early = prepared.is_file() and "participants" not in read_record(prepared)
        if is_early and not ledger.path.exists() and (assigned := _splits_used(params, task)):
            ledger.freeze(assigned, None)
    for llm in params.proposers:
        for task in set(params.tasks) - recorded:
            if (path := paths.verdict_folder(task, llm) / "verdict.json").is_file():
                fits = read_record(path)["fits"]
                _record(task, llm, {fit["name"]: fit["source"] for fit in fits})
        for dataset in set(params.rates.datasets) - recorded:
            if (path := paths.rate_verdict_file(dataset, llm)).is_file():
                winner = read_record(path).get("winner")
                _record(dataset, llm, {"winner": winner["source"]} if winner else {})


def _record(name: str, llm: str, sources: dict[str, str]) -> None:
    Ledger(Path(), name).record_scoring(f"a run with {llm} before this upgrade", sources)


def _splits_used(params: Params, task: str) -> dict[str, str]:
    assigned: dict[str, str] = {}
    for llm in params.proposers:
        if (path := paths.verdict_folder(task, llm) / "verdict.json").is_file():
            people = read_record(path)["fits"][0]["participants"]
            assigned = {person["id"]: "test" for person in people} | assigned
        if (path := paths.search_folder(task, llm) / "search.json").is_file():
            search = read_record(path)
            assigned |= dict.fromkeys(search["participants_seen"], "prompt")
            assigned |= {
                person["id"]: "validation" for person in search["template"]["participants"]
            }
    return assigned
