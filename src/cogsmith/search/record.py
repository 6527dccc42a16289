"""What a search found, and how it is stored."""

import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.errors import CogsmithError
from cogsmith.inference.fits import Fit
from cogsmith.models import contract
from cogsmith.search.settings import SearchSettings
from cogsmith.storage import read_record, write_record, write_text

# The paper's Table 2, and two more. A parameter counts for the first pattern in its name.
_MECHANISMS = {
    "decay": "decay|forget|discount|fade|memory",
    "random lapse": "lapse|eps|noise|random",
    "stickiness": "stick|persever|repeat|kappa|inertia",
    "bias": "bias|prefer|prior",
    "exploration bonus": "explor|bonus|novel|uncertain",
    "dynamic scaler": "dynamic|adapt|scal|anneal",
    "learning rate": "learn|alpha|rate|^lr",
    "other": "",
}


@dataclass(frozen=True)
class Candidate:
    name: str
    run: int
    iteration: int
    source: str
    fit: Fit | None = None  # a failure and a duplicate have none
    failure: str | None = None  # its kind, such as "syntax" or "timeout"
    error: str | None = None
    duplicate_of: str | None = None
    repair_of: str | None = None


@dataclass(frozen=True)
class Search:
    llm: str
    replay: bool
    settings: SearchSettings
    template: Fit
    candidates: tuple[Candidate, ...]
    prompt_tokens: int
    reply_tokens: int
    notes: tuple[str, ...]
    participants_seen: tuple[str, ...] = ()  # in the prompt or in validation
    # When each run began, and the last one ended. It is not stored, so that a rerun's files match.
    times: tuple[float, ...] = field(default=(), compare=False, repr=False)

    @property
    def label(self) -> str:
        return f"replay of {self.llm}" if self.replay else self.llm

    @property
    def budget(self) -> str:
        own = self.settings
        return f"Runs x iterations x candidates: {own.runs} x {own.iterations} x {own.candidates}"

    @property
    def winner(self) -> Fit | None:
        """The LLM's best model on the validation participants, over all runs."""
        fits = [candidate.fit for candidate in self.candidates if candidate.fit]
        return min(fits, key=lambda fit: fit.mean(self.settings.metric), default=None)

    def best_of_runs(self) -> dict[int, Fit]:
        """What each run ended with: its best model, or the template if it found none better."""
        runs = {run: [self.template] for run in range(1, self.settings.runs + 1)}
        for candidate in self.candidates:
            runs[candidate.run] += [candidate.fit] if candidate.fit else []
        metric = self.settings.metric
        return {run: min(fits, key=lambda fit: fit.mean(metric)) for run, fits in runs.items()}

    def validity(self, run: int | None = None) -> dict[str, float]:
        """Shares of the proposals. A duplicate of a model that fitted is valid, but not new."""
        own = [c for c in self.candidates if run in (None, c.run)]
        n_proposals = max(1, sum(c.repair_of is None for c in own))
        return {
            "valid_at_first": sum(not c.failure and not c.repair_of for c in own) / n_proposals,
            "valid_after_repair": sum(not c.failure for c in own) / n_proposals,
            "valid_and_new": sum(c.fit is not None for c in own) / n_proposals,
        }

    def best_by_iteration(self) -> pd.DataFrame:
        """The LLM's best score so far: a row an iteration, a column a run."""
        scores = [
            (c.iteration, c.run, c.fit.mean(self.settings.metric) if c.fit else np.nan)
            for c in self.candidates
        ]
        table = pd.DataFrame(scores, columns=["iteration", "run", "score"])
        return table.groupby(["iteration", "run"])["score"].min().unstack().cummin().ffill()

    def mechanisms(self) -> pd.DataFrame:
        """The new parameters of valid candidates, grouped by their names alone."""
        given = contract.bounds_of(self.template.model.source)
        sources = [candidate.source for candidate in self.candidates if candidate.fit]
        counts = Counter(
            n for source in sources for n in contract.bounds_of(source) if n not in given
        )
        grouped: dict[str, list[str]] = {}
        for name, _ in counts.most_common():
            kind = next(k for k, pattern in _MECHANISMS.items() if re.search(pattern, name.lower()))
            grouped.setdefault(kind, []).append(name)
        rows = [
            (kind, sum(counts[n] for n in names), ", ".join(names))
            for kind, names in grouped.items()
        ]
        return pd.DataFrame(rows, columns=["mechanism", "uses", "parameters"])


def save_search(search: Search, folder: Path) -> None:
    record: dict[str, Any] = {
        **vars(search),
        "settings": search.settings.model_dump(),
        "template": search.template.to_json(),
        "candidates": [{**asdict(c), "fit": c.fit and c.fit.to_json()} for c in search.candidates],
    }
    del record["times"]
    for candidate in search.candidates:
        write_text(folder / "candidates" / f"{candidate.name}.py", candidate.source)
    if search.winner:
        write_text(folder / "winner.py", search.winner.model.source)
    write_record(folder / "search.json", record)


def load_search(folder: str | Path) -> Search:
    """Opens the folder of a finished search."""
    if not (path := Path(folder) / "search.json").is_file():
        raise CogsmithError(f"{folder} holds no finished search.")
    record = read_record(path)
    candidates = [{**c, "fit": c["fit"] and Fit.from_json(c["fit"])} for c in record["candidates"]]
    record.update(
        settings=SearchSettings.parse(record["settings"], path),
        template=Fit.from_json(record["template"]),
        candidates=tuple(Candidate(**candidate) for candidate in candidates),
        notes=tuple(record["notes"]),
        participants_seen=tuple(record["participants_seen"]),
    )
    return Search(**record)
