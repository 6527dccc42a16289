"""Asks an LLM for ideas, a line each, and finds out which of them the grammar can build with."""

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from cogsmith.executor import parallel_map
from cogsmith.fits.result import Row
from cogsmith.fits.screener import Variant
from cogsmith.llm.interface import Guidance, Request
from cogsmith.models import allowed
from cogsmith.models.contract import ModelError
from cogsmith.models.grammar import ideas
from cogsmith.models.grammar.ideas import Idea
from cogsmith.models.grammar.probes import Asked, phrase_recorder
from cogsmith.search.proposers.leads import ScoreTest
from cogsmith.search.proposers.meter import BudgetSpent, Meter
from cogsmith.search.proposers.prompt import near_misses
from cogsmith.search.record import Candidate
from cogsmith.search.settings import SearchSettings
from cogsmith.storage import fingerprint, seed_from
from cogsmith.syntax import parse_expression
from cogsmith.tasks.layout import Floats, Layout

_REQUEST = (
    "Do not write a model now. What else may people notice, compare or remember in a trial? Give "
    "{wanted} as `name = expression`: a number, a truth value, or an array with a number for each "
    "option. It will be tried as a reason for choosing, as something that is remembered, and as "
    "the place where outcomes are stored. An expression may use np and these names: {names}."
)
# After a bare fence, a small model would begin yet another model.
_PREFILL = "```python\n# One line: a quantity that people may notice in a trial.\nnoticed ="
# Given the chance, it would fill an array with constants.
_NUMPY = {x for x in allowed.NUMPY if not x.startswith(("zeros", "ones", "empty", "full", "array"))}
_LONGEST_GUIDED = 80  # characters
# One of these finishes an expression that was cut off at some point, but for its brackets.
_COMPLETIONS = ("", "x", "= x", " else x", "x else x")
_KEYWORDS = {"if", "else", "and", "or", "not", "task"}
_WORD = re.compile(r"(?<![\w.])(?:(task|np)\.(\w*)|([A-Za-z_]\w*))")


def requests_for_ideas(settings: SearchSettings) -> int:
    """A local model writes one in each reply, under a guide. Any other writes all in one."""
    wanted = settings.ideas * settings.has_grammar
    return wanted if settings.protocol == "edit" else min(wanted, 1)


def ask_for_ideas(
    meter: Meter, opening: str, best: Candidate, layout: Layout, settings: SearchSettings
) -> list[str]:
    names = ideas.readable_names(layout)
    is_guided = settings.protocol == "edit"
    wanted = "one idea" if is_guided else f"up to {settings.ideas} different ideas, one a line,"
    known = [f"- {part.get('sentence') or part['name'].replace('_', ' ')}" for part in best.parts]
    feedback = [
        "\n".join(["The best model so far has:", *known]) * bool(known),
        near_misses(best.left),
    ]
    feedback *= "feedback" not in settings.without
    request = _REQUEST.format(wanted=wanted, names=", ".join(names))
    prompt = "\n\n".join(filter(None, [opening, *feedback, request]))
    asked = partial(Request, settings.system_prompt, prompt)
    seeds = [seed_from(settings.seed, "idea", index) for index in range(settings.ideas)]
    requests = [asked(seeds[0])]
    if is_guided:
        guide, rules = partial(guide_idea, names), fingerprint(names)
        requests = [asked(seed, _PREFILL, guide, rules, needs_prefill=True) for seed in seeds]
    try:
        replies = meter.ask(requests, is_aside=True)
    except BudgetSpent:
        return []
    lines = [line.strip(" `-*") for reply in replies for line in reply.text.splitlines()]
    found = [
        line.partition("#")[0].strip() for line in lines if re.match(rf"{ideas.NAME} *=", line)
    ]
    return list(dict.fromkeys(found))[: settings.ideas]


def guide_idea(names: Collection[str], reply: str) -> Guidance:
    text, has_ended, _ = reply[len(_PREFILL) :].partition("\n")
    if has_ended:
        try:
            ideas.parsed_idea(f"noticed ={text}", names)
        except ModelError:
            return "redo_token"
        return "done"
    if len(text) > _LONGEST_GUIDED:
        return "redo_line"
    if re.search(r"[#\"'`;\\^{\t]|  |\d{4}", text) or not _can_be_finished(text):
        return "redo_token"
    by_owner = {"task": names, "np": _NUMPY, None: {*names, *ideas.FUNCTIONS, *_KEYWORDS}}
    for word in _WORD.finditer(text):
        known, name = by_owner[word[1]], word[2] if word[1] else word[3]
        is_unfinished = word.end() == len(text)
        if not any(x == name or (is_unfinished and x.startswith(name)) for x in known):
            return "redo_token"
    return "continue"


def _can_be_finished(text: str) -> bool:
    head, space, word = text.rpartition(" ")
    if space and head and any(x.startswith(word) for x in _KEYWORDS):  # it may be half of one
        text = head
    closing = ""
    for mark in text:
        closing = {"(": f"){closing}", "[": f"]{closing}"}.get(mark, closing[mark in ")]" :])
    for ending in _COMPLETIONS:
        with suppress(SyntaxError, ValueError):
            return not isinstance(parse_expression(f"{text}{ending}{closing}".strip()), ast.Tuple)
    return False


def measured_ideas(
    lines: Sequence[str], test: ScoreTest
) -> tuple[list[tuple[Idea, Floats]], list[Row]]:
    """Those that can be used, with their values; and a row for every line."""

    def measured(line: str) -> tuple[Idea, Floats] | str:
        try:
            idea = ideas.idea_of(line, test.vocabulary)
            return idea, _values_of(idea, test)
        except ModelError as error:
            return error.reason

    found = list(parallel_map(measured, lines, test.evaluator.settings.workers))
    rows: list[Row] = [
        {"idea": line[: ideas.LONGEST_LINE]}
        | (
            {"expression": None, "error": one}
            if isinstance(one, str)
            else {"expression": one[0].written, "error": None}
        )
        for line, one in zip(lines, found, strict=True)
    ]
    return [one for one in found if not isinstance(one, str)], rows


def _values_of(idea: Idea, test: ScoreTest) -> Floats:
    """Raises ModelError unless it is finite, varies, and compiles: one that did not would stop
    every term that is compiled beside it."""
    outlets = test.vocabulary.outlets
    asked = Asked(len(outlets) - 1, idea.known_at > outlets[-1].position, idea.code, idea.when)
    [values] = test.measure([asked])
    known = values[~np.isnan(values)]
    if values.shape[1:] not in {(), *((x.size,) for x in outlets if x.size > 1)}:
        raise ModelError("contract", "it is neither a number nor one for each option")
    if not (len(known) and np.isfinite(known).all() and np.ptp(known)):
        raise ModelError("contract", "it is infinite in some trial, or the same in all")
    code = f"np.nan_to_num({idea.code})" if values.ndim > 1 else f"np.full(1, {idea.code})"
    source, point = phrase_recorder(test.vocabulary, [Asked(asked.outlet, asked.is_late, code)])
    held = {str(index): value for index, value in enumerate(point)}
    test.evaluator.screener(source, list(held)).screen([Variant({}, {}, held, {})])
    return values
