"""Terms that the literature has already. They are looked up after a term is found, to name it."""

from cogsmith.models.grammar.recipes import Recipe
from cogsmith.models.library.parts import Library

_OUTCOMES = ("outcome", "sign")
# By memory, signal and address. These are the library's very mechanisms, so its part is used.
_IN_LIBRARY = {
    ("last", "one", "option"): "state_perseveration",
    ("recent", "one", "option"): "choice_trace",
    ("last", "win", "option"): "win_stay",
    ("last", "loss", "option"): "lose_shift",
    ("untried", "one", "option"): "uncertainty_bonus",
    ("inferred", "sign", "option"): "hidden_state_inference",
}
# By memory and address, for a signal that is the outcome, or any number if one number is kept.
_OF_OUTCOMES = {
    ("learned", "option"): ("the delta rule", "after Rescorla & Wagner 1972"),
    ("recent", "option"): ("decaying reinforcement", "after Erev & Roth 1998"),
    ("last", "option"): ("win-stay, lose-shift", "after Nowak & Sigmund 1993"),
    ("mean", "option"): ("sample averaging", "after Sutton & Barto 2018"),
    ("learned", "feature"): ("feature learning", "after Niv et al. 2015"),
    ("predicted", "feature"): ("feature learning", "after Niv et al. 2015"),
    ("recent", "feature"): ("feature learning with decay", "after Niv et al. 2015"),
    ("inferred", "feature"): ("inference of the relevant feature", "after Wilson & Niv 2012"),
    ("predicted", "cues"): ("the adaptive network", "after Gluck & Bower 1988"),
    ("predicted", "lean"): ("the adaptive network", "after Gluck & Bower 1988"),
    ("learned", "nearby"): ("generalisation", "after Shepard 1987"),
    ("mean", "nearby"): ("generalisation", "after Shepard 1987"),
}
_OF_EVENTS = {
    ("last", "option"): ("perseveration", "after Lau & Glimcher 2005"),
    ("recent", "option"): ("a choice trace", "after Miller, Shenhav & Ludvig 2019"),
    ("total", "pointed"): ("fictitious play", "after Brown 1951"),
    ("recent", "pointed"): ("weighted fictitious play", "after Cheung & Friedman 1997"),
}


def source_of(recipe: Recipe) -> tuple[str, str]:
    """What it is known as, and from where. Both are empty if it is in no list here."""
    if recipe.gate or recipe.is_idea:
        return "", ""
    if not (recipe.memory and recipe.address):
        is_linear = recipe.signal.kind == "column"
        return ("a linear effect", "McFadden 1974") if is_linear else ("", "")
    key = (recipe.memory.name, recipe.address.kind)
    if recipe.context.is_past:
        return "", ""
    if recipe.signal.kind == "one":
        return _OF_EVENTS.get(key, ("", ""))
    is_outcome = recipe.signal.kind in _OUTCOMES or recipe.is_lean
    return _OF_OUTCOMES.get(key, ("", "")) if is_outcome else ("", "")


def library_twin(recipe: Recipe, library: Library, stage: int) -> str | None:
    """The library's part that is this term."""
    own = library.stages[stage]
    name = None
    if recipe.gate or recipe.is_idea or own.items:
        return None
    if recipe.memory and recipe.address:
        key = (recipe.memory.name, recipe.signal.kind, recipe.address.kind)
        if recipe.context.keys == ((own.state,) if own.state else ()):
            name = _IN_LIBRARY.get(key)
        if key == ("last", "one", "option") and not recipe.context.keys:
            name = "perseveration"
    elif not recipe.is_lean and recipe.signal.kind == "column":
        name = f"option_input:{recipe.signal.name}"
    twins = [x for x in library.mechanisms if x.general_name == name and x.stage == stage]
    return twins[0].name if twins else None
