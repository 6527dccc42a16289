"""A term, as the parts of speech that it is made of, and which of those go together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cogsmith.models.grammar import memories as of
from cogsmith.models.grammar.memories import Memory
from cogsmith.models.grammar.words import NO_CONTEXT, ONE, Address, Context, Phrase


@dataclass(frozen=True)
class Recipe:
    outlet: int
    signal: Phrase  # without a memory, it is the term itself
    is_lean: bool  # it is one number, and not one for each option
    memory: Memory | None = None
    address: Address | None = None
    context: Context = NO_CONTEXT
    gate: Phrase | None = None
    top_rate: float = 1  # above which cues that share an error would overshoot

    @property
    def is_idea(self) -> bool:
        return any(x and x.is_idea for x in (self.signal, self.address, self.context, self.gate))

    @property
    def n_dials(self) -> int:
        if not (self.memory and self.address):
            return 1
        return 1 + self.memory.has_rate + (self.memory == of.BELIEF) + bool(self.address.reach)

    @property
    def name(self) -> str:
        """Of a memory, the context and the gate are left out: its lines show them."""
        words = [self.signal.name]
        if self.memory and self.address:
            is_plain = self.signal.kind in ("outcome", "sign") and self.address.kind != "option"
            words = [self.memory.name, *([] if is_plain and self.address.name else words)]
            if self.signal == ONE or is_plain or self.address.kind == "nearby":
                words.append(self.address.name)
            elif self.address.name and self.address.kind != "option":
                words += ["by", self.address.name]
        elif self.gate:
            words += ["if" if self.gate.is_flag else "times", self.gate.name]
        return "_".join(filter(None, words))


@dataclass(frozen=True)
class Gating:
    """A gate on a rate or a weight that a model has already."""

    part: str
    dial: str
    gate: Phrase
    gate_size: float = 1
    n_dials = 1

    @property
    def is_idea(self) -> bool:
        return self.gate.is_idea

    @property
    def name(self) -> str:
        joint = "if" if self.gate.is_flag else "by"
        return f"{self.dial.removesuffix('_weight')}_{joint}_{self.gate.name}"


def memories_for(
    address: Address, signals: Sequence[Phrase], is_binary: bool
) -> Iterator[tuple[Memory, list[Phrase]]]:
    """Each with the signals that mean something in it. The address `is_binary` if its shares of an
    update are 0 or 1."""
    events = [x for x in signals if x == ONE]
    amounts = [x for x in signals if x.kind not in ("one", "win", "loss", "record")]
    outcomes = [x for x in amounts if x.kind in ("outcome", "sign") or x.is_idea]
    marks = [x for x in signals if x.kind in ("win", "loss")]
    records = [x for x in signals if x.kind == "record"]
    if address.kind == "lean":
        rules = (
            (of.SHARED_ERROR, of.TOTAL) if address.cues else (of.LAST, of.DELTA, of.MEAN, of.TOTAL)
        )
        yield from ((memory, amounts) for memory in rules)
        return
    if address.kind == "every":
        yield from ((memory, events) for memory in (of.LAST, of.TRACE, of.TOTAL))
        return
    if address.kind not in ("option", "feature"):
        amounts = outcomes
    yield of.LAST, [*events, *amounts, *marks, *records]
    yield of.TRACE, [*events, *amounts, *marks]
    if address.share and not address.reach:
        yield of.SHARED_ERROR, amounts
    if is_binary or address.reach:
        yield from ((memory, amounts) for memory in (of.DELTA, of.MEAN))
    yield of.TOTAL, [*events, *outcomes]
    if not (address.features or address.cues):
        yield from ((memory, events) for memory in (of.FAMILIARITY, of.UNCERTAINTY))
    if is_binary and len(address.shape) == 1:
        yield of.BELIEF, [x for x in signals if x.kind == "sign"]
