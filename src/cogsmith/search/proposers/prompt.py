"""The prompt: description, data, guardrails, template, feedback. What changes comes last, so that
a local model computes the rest once."""

from collections.abc import Sequence

from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Fit, Row
from cogsmith.fits.scores import SCORES
from cogsmith.llm.interface import LLM
from cogsmith.responses.choices import CHOICES
from cogsmith.search.proposers.brief import Brief

_GUARDRAILS = """\
A model is a function of `task` and its free parameters, each with its bounds as its default. \
In each pass of `while task.next_trial():`, in this order:
{interface}
Use only {given}, and no random numbers."""


def fenced(source: str) -> str:
    return f"```python\n{source.strip()}\n```"


def opening(brief: Brief, n_trials: int) -> str:
    parts = [brief.description]
    for number, lines in enumerate(brief.examples if n_trials else (), 1):
        parts.append("\n".join([f"{brief.example_name} {number}:", *lines[:n_trials]]))
    given = "np, softmax and sigmoid"
    if brief.layout.responses != (CHOICES,):
        given = "np, softmax, sigmoid and the distributions above"
    parts.append(_GUARDRAILS.format(interface=brief.interface, given=given))
    parts.append(f"Template:\n{fenced(brief.template.source)}")
    return "\n\n".join(filter(None, parts))


def fit_opening(
    brief: Brief, system: str, wanted: int | None, llm: LLM, reserved: int
) -> tuple[str, str | None]:
    """The opening with as many trials as leave `reserved` tokens free, and a note of any cut."""
    longest = max(map(len, brief.examples), default=0)
    wanted = longest if wanted is None else min(wanted, longest)
    room = llm.context() - reserved

    def fits(n_trials: int) -> bool:
        return llm.count_tokens(system + opening(brief, n_trials)) <= room

    if fits(wanted):
        return opening(brief, wanted), None
    if not fits(0):
        raise CogsmithError(
            f"Even without data, the prompt and a reply do not fit a context of {llm.context()} "
            f"tokens; they need {llm.count_tokens(system + opening(brief, 0)) + reserved}. Use a "
            "longer `context`, lower `max_tokens`, or shorten the description."
        )
    low, high = 0, wanted  # low fits and high does not
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    note = (
        f"To fit the context, the prompt has {low} of {wanted} trials of each prompt participant."
    )
    return opening(brief, low), note


def near_misses(left: Sequence[Row]) -> str:
    lines = [f"- {row['sentence']}" for row in left]
    head = "The clearest patterns that the best model misses, each too weak to add as it stands:"
    return "\n".join([head, *lines]) if lines else ""


def score_feedback(best: Fit, tried: Sequence[tuple[str, ...]], metric: str) -> str:
    """The paper's feedback: the best model so far, and the parameter sets already tried."""
    if not tried:
        return ""
    shown = "the template." if best.model.name == "template" else f"\n{fenced(best.model.source)}"
    return (
        f"The best model so far, with {SCORES[metric].title} {best.mean(metric):.1f} (lower is "
        f"better), is {shown}\nParameter sets already tried: {_parameter_sets(tried)}."
    )


def _parameter_sets(tried: Sequence[tuple[str, ...]]) -> str:
    """Names that every set has are given once, as each token costs a local model time."""
    shared = [name for name in tried[0] if all(name in names for names in tried)]
    rest = [", ".join(name for name in names if name not in shared) for names in tried]
    listed = "; ".join(dict.fromkeys(names or "none" for names in rest))
    return f"{', '.join(shared)}, plus: {listed}" if shared else listed
