"""The parts of speech. Each has its code, a name for variables, and its words for a sentence."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Phrase:
    """Something that a model can work out in a trial: a number, or one for each option."""

    name: str
    code: str
    words: str
    is_flag: bool = False  # it is true or false, and its words are a clause
    when: str = ""  # if it is not always known
    kind: str = ""  # by which a term is recognised as one of the literature's
    is_idea: bool = False  # an LLM proposed it
    is_whole: bool = False  # as a signal, its words say what is brought, without "a higher"
    centre: float = 0  # that its code takes off

    def or_zero(self) -> str:
        return f"({self.code} if {self.when} else 0.0)" if self.when else self.code


ONE = Phrase("", "1", "", kind="one")  # as a signal: that something happened at all


@dataclass(frozen=True)
class Context:
    """What selects a table. A key of -1 has the last row."""

    name: str = ""
    words: str = ""
    keys: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    is_idea: bool = False

    @property
    def is_past(self) -> bool:
        return self.name.startswith("previous_")

    def crossed(self, other: "Context") -> "Context":
        name, words = f"{self.name}_and_{other.name}", f"{self.words} and {other.words}"
        keys, sizes = self.keys + other.keys, self.sizes + other.sizes
        return Context(name, words, keys, sizes, self.is_idea or other.is_idea)


NO_CONTEXT = Context()


@dataclass(frozen=True)
class Address:
    """Where a signal is stored, and how each option reads it."""

    name: str
    kind: Literal["option", "pointed", "relative", "feature", "cues", "nearby", "every", "lean"]
    shape: tuple[int, ...]  # of its table
    subject: str = ""  # what is favoured, in words
    event: str = "chosen"  # what happens to it when it is written to
    at: str = ""  # the row or cell that is written
    share: str = ""  # of an update, for each cell of that row or of the table
    cells: str = ""  # the one that each option reads, if not its own
    features: str = ""  # or else each option's share of every cell
    cues: str = ""  # or else every option's share of the cells of its row
    when: str = ""
    reach: float = 0  # where a fit of `reach` starts, if `share` has it
    is_idea: bool = False

    def read(self, memory: str) -> str:
        if self.features:
            return f"{self.features} @ {memory}"
        if self.cues:
            return f"{memory} @ {self.cues}"
        return f"{memory}[{self.cells}]" if self.cells else memory


@dataclass
class Outlet:
    """What terms are added to: a choice's logits or boundary, or an answer's mean or SD."""

    name: str
    stage: int
    step: str  # the response's name
    size: int  # the number of options, or 1
    place: str  # of a mechanism's lines
    variable: str
    rating: str | None = None
    position: int = 0  # the responses of a trial that come before it
    asked: str = ""  # a condition, if it is not always
    # One number acts along this direction, which `leaning` puts in words. Without, it does nothing.
    direction: tuple[float, ...] = ()
    leaning: tuple[str, str] = ("", "")  # for a weight above zero, and below
    unit: float = 1  # the largest change that a term may make is 20 of these
    by_option: list[Phrase] = field(default_factory=list)
    inputs: list[Phrase] = field(default_factory=list)  # numbers that only lean
    gates: list[Phrase] = field(default_factory=list)  # they lean too
    late_gates: list[Phrase] = field(default_factory=list)  # known by the time of learning
    signals: list[Phrase] = field(default_factory=list)
    lean_signals: list[Phrase] = field(default_factory=list)  # only for one number's memory
    contexts: list[Context] = field(default_factory=list)
    addresses: list[Address] = field(default_factory=list)

    @property
    def is_positive(self) -> bool:
        """Then terms are added to its log."""
        return self.variable in ("threshold", "scatter")

    def line(self, value: str, is_lean: bool) -> str:
        """Adds a term: one number if it `is_lean`, and otherwise one for each option."""
        if self.is_positive:
            return f"{self.variable} *= np.exp(min({value}, 20))"
        if self.size == 1 or not is_lean:
            return f"{self.variable} += {value}"
        if self.size == 2:
            return f"logits[1] += {value}"
        return f"logits += {value} * np.linspace(0, 1, {self.size})"
