"""Settings of a search."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt

from cogsmith.fits.scores import SCORES, checked_metric
from cogsmith.llm.interface import LLMSettings
from cogsmith.settings import Settings, as_list

Protocol = Literal["jobs", "edit", "function", "paper"]
Part = Literal["feedback", "data", "description", "template"]
Moves = Annotated[
    tuple[Literal["add", "drop", "swap", "tie", "share"], ...], BeforeValidator(as_list)
]
SYSTEM = "You are a cognitive scientist who writes computational models of behaviour in Python."


class SearchSettings(Settings):
    library: bool = False  # searches the mechanism library first; an LLM starts from its models
    llm_alone: bool = True  # with the library, the LLM also searches without it, as the control
    grammar: bool = True  # with the library, terms are then built from the task's own columns
    grammar_rounds: int = Field(default=6, ge=1, le=50)  # at most; each may add several terms
    ideas: int = Field(default=8, ge=0, le=64)  # that an LLM is asked for, for the grammar to try
    moves: Moves | None = None  # by default those of `allowed_moves`
    beam: int = Field(default=2, ge=1, le=50)  # the library's best models, whose moves are tried
    library_candidates: int = Field(default=1500, ge=1, le=100_000)  # at most
    max_lines: int = Field(default=40, ge=6, le=200)  # of a composed model, and of any winner
    # jobs: one whole function a reply, each for another purpose. edit: a few guided lines at a
    # time, for small local models. function: one more mechanism a reply. paper: all of an
    # iteration's functions in one reply. auto: edit if the LLM is local; else jobs with the
    # library, and function without it.
    protocol: Protocol | Literal["auto"] = "auto"
    runs: PositiveInt = 1  # independent of each other; the best is chosen on validation
    iterations: PositiveInt = 4
    candidates: int = Field(default=12, ge=1, le=256)  # in each iteration
    repairs: NonNegativeInt = 1  # times that a failed candidate's error goes back to the LLM
    reruns: NonNegativeInt = 1  # of an iteration that yields no new valid model
    prompt_trials: NonNegativeInt | None = 4  # of each prompt participant; null for all that fit
    # Unless it is stated, BIC for the paper's protocol and for few people.
    metric: Annotated[str, AfterValidator(checked_metric)] = "evidence"
    system_prompt: str = SYSTEM
    # For choice rates: how many problems the feedback shows. With none, it is the score alone.
    regret_problems: int = Field(default=4, ge=0, le=50)
    without: tuple[Part, ...] = ()  # for ablations
    seed: NonNegativeInt = 0

    @property
    def has_grammar(self) -> bool:
        return self.library and self.grammar

    @property
    def seeks_simplest(self) -> bool:
        """Then constants are charged for, an LLM's models are pruned and simplified, and the
        winner is the simplest within noise of the best. Otherwise the best score wins."""
        return self.library or self.protocol == "jobs"

    @property
    def allowed_moves(self) -> set[str]:
        """A population fit already shrinks what hardly varies. Sharing would also claim that no
        one differs, which a few people cannot show, and which costs dearly on new ones."""
        if self.moves is not None:
            return set(self.moves)
        return {"add", "drop", "swap", "tie"} | (
            set() if SCORES[self.metric].needs_population else {"share"}
        )


def proposers(
    llm: Mapping[str, Any] | None, search: Mapping[str, Any] | None
) -> tuple[SearchSettings, LLMSettings]:
    """For a search outside a study. The library searches first, unless the paper's protocol is
    asked for. An LLM joins if there are settings for one, or `search` says how it is to work."""
    search = search or {}
    has_llm = llm is not None or {"library", "protocol"} & set(search)
    library = {"library": search.get("protocol") != "paper"}
    return (
        SearchSettings.parse({**library, **search}, "search"),
        LLMSettings.parse((llm or {}) if has_llm else {"backend": "none"}, "llm"),
    )
