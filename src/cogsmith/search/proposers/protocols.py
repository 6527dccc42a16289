"""The ways of asking an LLM for candidates, and for a failed one's repair."""

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cogsmith.llm.interface import Guidance, Reply, Request
from cogsmith.models import contract
from cogsmith.models.allowed import bound_names
from cogsmith.search.proposers.edits import (
    Edit,
    EditGuide,
    declared_parameter,
    guide_declaration,
    plan_edits,
)
from cogsmith.search.proposers.jobs import Job
from cogsmith.search.proposers.prompt import fenced
from cogsmith.search.proposers.replies import function_has_ended, last_function_has_ended, models_in
from cogsmith.search.settings import Protocol
from cogsmith.storage import fingerprint, seed_from
from cogsmith.tasks.layout import Layout

_EDIT = "Improve the best model with one more psychological mechanism."
_RICHER = f"{_EDIT} Write one whole function, and use every parameter."
_SIMPLER = "Write one simpler model, with fewer parameters, that fits as well as the best one."
_PAPER = (
    "Propose {count} distinct cognitive models that could explain this behaviour, as Python "
    "functions named model_1, model_2 and so on. Give each a docstring and a set of parameters "
    "that differs from the others' and from those already tried, and use every parameter."
)
_REPAIR = "This model failed:\n{code}\nThe error: {error}\nWrite the corrected function."
_OPENING = "```python\ndef model(task"
NEW_PARAMETERS = 2  # in an iteration; the model's code is read again under each signature

Consult = Callable[[list[Request]], list[Reply]]


@dataclass(frozen=True)
class Round:
    """What all of an iteration's requests start from."""

    system: str
    opening: str
    feedback: str
    parent: str  # the best model's source
    layout: Layout
    tried: Collection[str]  # structure hashes
    worn_out: Collection[str] = ()  # names of parameters that have had their chance
    parent_name: str = "template"

    def prompt(self, instruction: str) -> str:
        return "\n\n".join(filter(None, [self.opening, self.feedback, instruction]))


@dataclass(frozen=True)
class Ask:
    request: Request
    read: Callable[[str], list[str]]  # from the reply to its candidates' sources
    repair: Callable[[str, str, int], "Ask"]  # from a failed source, its error and a seed
    job: str = ""
    parents: tuple[str, ...] = ()


def function_request(system: str, prompt: str, seed: int, prefill: str = _OPENING) -> Request:
    return Request(
        system, prompt, seed, prefill, _until_function_ends, is_whole=last_function_has_ended
    )


def job_asks(start: Round, jobs: Sequence[Job], seed: int) -> list[Ask]:
    asks = []
    for index, job in enumerate(jobs):
        prompt = start.prompt(job.instruction)
        request = function_request(start.system, prompt, seed_from(seed, index))
        asks.append(replace(_function_ask(start, request), job=job.name, parents=job.parents))
    return asks


def plan_asks(
    protocol: Protocol, start: Round, count: int, seed: int, consult: Consult
) -> list[Ask]:
    seeds = [seed_from(seed, index) for index in range(count)]
    if protocol == "paper":
        prompt = start.prompt(_PAPER.format(count=count))
        request = Request(start.system, prompt, seeds[0], is_whole=last_function_has_ended)
        return [_function_ask(start, request)]
    if protocol == "edit":
        declarations = _new_parameters(start, seed, consult)
        edits = plan_edits(start.parent, declarations, start.layout, count, seed)
        return [_edit_ask(start, edit, own) for edit, own in zip(edits, seeds, strict=False)]
    asks = []
    for index, own in enumerate(seeds):
        simpler = index % 4 == 3 and bool(contract.bounds_of(start.parent))
        instruction, prefill = (
            (_SIMPLER, _OPENING) if simpler else (_RICHER, _open_signature(start))
        )
        request = function_request(start.system, start.prompt(instruction), own, prefill)
        asks.append(_function_ask(start, request))
    return asks


def _open_signature(start: Round) -> str:
    """The parent's signature, left open for one more parameter."""
    signature = ast.unparse(contract.model_function(contract.parse(start.parent)).args)
    return f"```python\ndef model({signature},"


def _new_parameters(start: Round, seed: int, consult: Consult) -> list[str]:
    prefill = _open_signature(start)
    taken = bound_names(contract.parse(start.parent))
    guide = partial(guide_declaration, prefill, taken, start.worn_out)
    rules = fingerprint(sorted(taken), sorted(start.worn_out))
    seeds = [seed_from(seed, "parameter", index) for index in range(NEW_PARAMETERS)]
    prompt = start.prompt(_EDIT)
    requests = [
        Request(start.system, prompt, x, prefill, guide, rules, needs_prefill=True) for x in seeds
    ]
    declared = [declared_parameter(reply.text[len(prefill) :]) for reply in consult(requests)]
    return list(dict.fromkeys(filter(None, declared)))


def _function_ask(start: Round, request: Request) -> Ask:
    def repair(source: str, error: str, seed: int) -> Ask:
        prompt = f"{start.opening}\n\n{_REPAIR.format(code=fenced(source), error=error)}"
        return _function_ask(start, function_request(start.system, prompt, seed))

    return Ask(request, models_in, repair)


def _until_function_ends(reply: str) -> Guidance:
    return "done" if function_has_ended(reply) else "continue"


def _edit_ask(start: Round, edit: Edit, seed: int) -> Ask:
    def repair(source: str, error: str, seed: int) -> Ask:
        # Without the failed line itself, which a small model would only copy.
        complaint = " ".join(f"Avoid: {error.rpartition('`: ')[2]}".split())[:100]
        return _edit_ask(start, replace(edit, complaint=complaint), seed)

    guide = EditGuide(edit, start.layout, start.tried)
    rules = fingerprint(edit.lines, sorted(start.tried))
    prompt = start.prompt(_EDIT)
    request = Request(
        start.system, prompt, seed, edit.prefill, guide, rules, needs_prefill=True, certain="\n"
    )
    return Ask(request, lambda reply: [edit.splice(reply)], repair)
