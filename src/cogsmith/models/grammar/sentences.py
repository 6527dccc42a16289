"""A term in the words that a psychologist would use."""

from cogsmith.models.grammar.recipes import Gating, Recipe
from cogsmith.models.grammar.vocabulary import Vocabulary
from cogsmith.models.grammar.words import ONE, Phrase
from cogsmith.models.library.parts import Library


def sentences(recipe: Recipe | Gating, vocabulary: Vocabulary, library: Library) -> tuple[str, str]:
    """For a weight above zero, and for one below."""
    if isinstance(recipe, Gating):
        return _of_gating(recipe, library)
    ending = f", separately for each {recipe.context.words}" if recipe.context.keys else ""
    if (gate := recipe.gate) and gate.is_flag:
        ending += f", but only when {gate.words}"
    elif gate:
        ending += f", when {gate.words} is above {gate.centre:g}, and the reverse when it is below"
    verbs = vocabulary.outlets[recipe.outlet].leaning if recipe.is_lean else ("favour", "avoid")
    up, down = (f"People {verb} {_what(recipe)}{ending}." for verb in verbs)
    return up, down


def _of_gating(recipe: Gating, library: Library) -> tuple[str, str]:
    condition = _as(recipe.gate)
    condition = condition[0].upper() + condition[1:]
    term = library.parts[recipe.part].term
    if term and recipe.dial == term.weight:
        tendency = term.sentences[0].removeprefix("People ")
        ways = [f"people are {x} inclined to {tendency}" for x in ("more", "less")]
    elif term and recipe.dial == f"{recipe.part}_rate":
        ways = [
            f"people update {recipe.part.replace('_', ' ')} {x}." for x in ("faster", "more slowly")
        ]
    else:
        name = library.dials[recipe.dial].base.replace("_", " ")
        ways = [f"people's {name} is {x}." for x in ("higher", "lower")]
    return f"{condition}, {ways[0]}", f"{condition}, {ways[1]}"


def _as(phrase: Phrase) -> str:
    return f"when {phrase.words}" if phrase.is_flag else f"the higher {phrase.words} is"


def _what(recipe: Recipe) -> str:
    memory, address, signal = recipe.memory, recipe.address, recipe.signal
    if not (memory and address):
        return _as(signal) if recipe.is_lean else f"the option {signal.words}"
    if recipe.is_lean:
        given = f", {address.subject}" if address.subject else ""
        words = f"chance of {signal.words}" if signal.is_whole else signal.words
        return f"the higher the {words} {memory.was}{given}"
    if signal == ONE:
        return f"{address.subject} {memory.happened.replace('{event}', address.event)}"
    it = signal.words if signal.is_whole else f"higher {signal.words}"
    when = f" when it was {address.event}" if address.event != "chosen" else ""
    return f"{address.subject} {memory.brought.replace('{it}', it)}{when}"
