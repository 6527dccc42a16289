"""What a search found, and how it is stored."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Fit, Row, StoredFit
from cogsmith.fits.screener import charge_for_choosing, charge_for_one
from cogsmith.models import contract
from cogsmith.search.settings import SearchSettings
from cogsmith.storage import from_plain, read_record, to_plain, write_record, write_text

SEARCH_FORMAT = 3
TEMPLATE = "template"
NO_LLM = "none"
# Who made a candidate: the library alone, the grammar with it, an LLM alone, or an LLM with those.
Arm = Literal["library", "grammar", "llm", "both"]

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
    fit: StoredFit | None = (
        None  # a failure has none, nor has a duplicate that differs only in names
    )
    failure: str | None = None  # its kind, such as "syntax" or "timeout"
    error: str | None = None
    duplicate_of: str | None = None
    repair_of: str | None = None
    proposer: Literal["library", "grammar", "llm", "simplifier"] = "llm"
    arm: Arm = "llm"
    parents: tuple[str, ...] = ()
    # What the LLM was asked for, the simplifier's step, or the library's composition.
    job: str = ""
    n_constants: int = 0  # that its score is charged for
    n_unfitted: int = 0  # library mechanisms without a parameter
    n_rivals: tuple[int, ...] = ()  # for each of the grammar's terms, among how many it was chosen
    pruned: tuple[str, ...] = ()  # statements that changed nothing
    # Each mechanism or term with its worth; or each parameter, with the candidate `without` it.
    parts: tuple[Row, ...] = ()
    left: tuple[Row, ...] = ()  # the grammar's best terms that it lacks: its residuals' patterns

    @cached_property
    def n_parameters(self) -> int:
        """Of each person."""
        return len(contract.bounds_of(self.source))

    @property
    def is_composed(self) -> bool:
        """Of mechanisms and terms, whose equations then say all that it does."""
        return self.proposer in ("library", "grammar")

    @property
    def size(self) -> int:
        return self.n_parameters + self.n_constants + self.n_unfitted

    @property
    def luck(self) -> float:
        """What its terms are charged for having been chosen among many."""
        assert self.fit
        return charge_for_choosing(self.n_rivals, len(self.fit.participants))

    def score(self, metric: str) -> float:
        assert self.fit
        charge = charge_for_one(metric, self.fit.values("n_choices"))
        return self.fit.mean(metric) + self.n_constants * charge + self.luck


def as_candidate(template: Fit) -> Candidate:
    return Candidate(TEMPLATE, 0, 0, template.model.source, template)


@dataclass(frozen=True)
class Explanation:
    """Of a search that seeks the simplest model. docs/gecco.md explains the columns."""

    winner: str
    units: Literal["people", "problems"]  # over which noise is measured
    arms: list[Row]
    front: list[Row]
    worth: list[Row]
    left: list[Row] = field(default_factory=list)  # the patterns in the winner's residuals


@dataclass(frozen=True, repr=False)
class Search:
    """`winner` is the chosen model's fit, and `candidates` all that were tried."""

    llm: str
    replay: bool
    settings: SearchSettings
    template: StoredFit
    candidates: tuple[Candidate, ...]
    prompt_tokens: int
    reply_tokens: int
    notes: tuple[str, ...]
    participants_seen: tuple[str, ...] = ()  # in the prompt or in validation
    screened: tuple[Row, ...] = ()  # all that the library and the grammar refitted
    n_terms: int = 0  # that the grammar ranked
    ideas: tuple[Row, ...] = ()  # the LLM's, for the grammar, each with what became of it
    explanation: Explanation | None = None
    # When each run began, and the last one ended. It is not stored, so that a rerun's files match.
    times: tuple[float, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        count = len(self.candidates)
        return f"Search by {self.label}, of {count} candidates. The winner is by {self.credit}."

    @property
    def label(self) -> str:
        """Who searched. `credit` says whose the winner is."""
        names = ["the library"] if self.settings.library else []
        names += ["the grammar"] if self.settings.has_grammar else []
        names += [self.llm] if self.llm != NO_LLM else []
        listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        return f"replay of {listed}" if self.replay else listed

    @property
    def credit(self) -> str:
        chosen = self.chosen
        if not chosen or chosen.name == TEMPLATE:
            return "the template, which nothing beat"
        by_library = ["proposer" not in part for part in chosen.parts]
        before = "the library's and the grammar's" if self.settings.has_grammar else "the library's"
        credit = {
            "library": "the library",
            "grammar": "the grammar and the library" if any(by_library) else "the grammar",
            "llm": f"{self.llm} alone" if self.settings.library else self.llm,
            "both": f"{self.llm}, which started from {before} models",
        }[chosen.arm]
        if chosen.arm == "both" and chosen.is_composed:
            credit = f"the grammar, with an idea of {self.llm}"
        return f"replay of {credit}" if self.replay else credit

    @property
    def budget(self) -> str:
        settings = self.settings
        sizes = f"{settings.runs} x {settings.iterations} x {settings.candidates}"
        parts = [f"Runs x iterations x candidates: {sizes}"] if self.llm != NO_LLM else []
        if settings.library:
            parts.append(f"At most {settings.library_candidates:,} library models")
        return ". ".join(parts)

    @property
    def proposals(self) -> list[Candidate]:
        """What the LLM wrote."""
        return [candidate for candidate in self.candidates if candidate.proposer == "llm"]

    def candidate(self, name: str) -> Candidate:
        return next(x for x in [as_candidate(self.template), *self.candidates] if x.name == name)

    @property
    def chosen(self) -> Candidate | None:
        """The winner, with where it came from."""
        if self.explanation:
            return self.candidate(self.explanation.winner)
        if not (fitted := [candidate for candidate in self.candidates if candidate.fit]):
            return None
        everyone = [as_candidate(self.template), *fitted]
        return min(everyone, key=lambda candidate: candidate.score(self.settings.metric))

    @property
    def winner(self) -> Fit | None:
        """The model that was chosen on validation. It is the template if nothing beat that, and
        None if an LLM searched alone and wrote no valid model."""
        return chosen.fit if (chosen := self.chosen) else None

    def controls(self) -> dict[str, Fit]:
        """What the library alone, the LLM alone and both would have chosen, where that is neither
        the winner nor the template."""
        found = {}
        names = {TEMPLATE, self.explanation.winner if self.explanation else None, None}
        for row in self.explanation.arms if self.explanation else ():
            if row.get("model") not in names and (fit := self.candidate(row["model"]).fit):
                found[row["arm"]] = fit
                names.add(row["model"])
        return found

    @property
    def best_proposal(self) -> Fit | None:
        """The LLM's best model, even if the template is better."""
        fitted = [candidate for candidate in self.proposals if candidate.fit]
        return min(fitted, key=lambda x: x.score(self.settings.metric)).fit if fitted else None

    def best_of_runs(self) -> dict[int, Fit]:
        """What each run of the LLM alone ended with: its best model, or else the template."""
        runs = {run: as_candidate(self.template) for run in range(1, self.settings.runs + 1)}
        metric = self.settings.metric
        for one in self.candidates:
            if one.arm == "llm" and one.fit and one.score(metric) < runs[one.run].score(metric):
                runs[one.run] = one
        return {run: best.fit for run, best in runs.items() if best.fit}

    def validity(self, run: int | None = None) -> dict[str, float]:
        """Shares of the proposals. A duplicate of a model that fitted is valid, but not new."""
        written = [c for c in self.proposals if run in (None, c.run)]
        n_proposals = max(1, sum(c.repair_of is None for c in written))
        return {
            "valid_at_first": sum(not c.failure and not c.repair_of for c in written) / n_proposals,
            "valid_after_repair": sum(not c.failure for c in written) / n_proposals,
            "valid_and_new": sum(bool(c.fit) and not c.duplicate_of for c in written) / n_proposals,
        }

    def best_by_iteration(self) -> pd.DataFrame:
        """The best score so far of the LLM alone: a row an iteration, a column a run."""
        scores = [
            (c.iteration, c.run, c.score(self.settings.metric) if c.fit else np.nan)
            for c in self.candidates
            if c.arm == "llm"
        ]
        table = pd.DataFrame(scores, columns=["iteration", "run", "score"])
        return table.groupby(["iteration", "run"])["score"].min().unstack().cummin().ffill()

    def mechanisms(self) -> pd.DataFrame:
        """The parameters that the LLM's valid models brought in, grouped by their names alone."""
        given = set(contract.bounds_of(self.template.model.source))
        for candidate in self.candidates:
            given.update(contract.bounds_of(candidate.source) if candidate.is_composed else ())
        sources = [candidate.source for candidate in self.proposals if candidate.fit]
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
    for candidate in search.candidates:
        write_text(folder / "candidates" / f"{candidate.name}.py", candidate.source)
    if search.winner:
        write_text(folder / "winner.py", search.winner.model.source)
    write_record(folder / "search.json", to_plain(search, exclude={"times"}), SEARCH_FORMAT)


def load_search(folder: str | Path) -> Search:
    if not (path := Path(folder) / "search.json").is_file():
        raise CogsmithError(f"{folder} holds no finished search.")
    try:
        record = read_record(path, SEARCH_FORMAT)
        record["settings"].setdefault("grammar", False)  # before version 3, there was none
        return from_plain(Search, record)
    except (ValueError, LookupError, TypeError) as error:
        raise CogsmithError(f"{path} is damaged: {error}") from None
