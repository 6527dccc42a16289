"""The ways of asking an LLM for candidates, and for a failed one's repair."""

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from cogsmith.discovery.edits import Edit, plan_edits
from cogsmith.discovery.guide import EditGuide
from cogsmith.discovery.prompt import SYSTEM, fenced
from cogsmith.discovery.replies import function_has_ended, models_in
from cogsmith.discovery.settings import Protocol
from cogsmith.llm.interface import Request, Verdict
from cogsmith.modeling import contract
from cogsmith.modeling.layout import Layout
from cogsmith.storage import seed_from

_EDIT = "Improve the best model with one more psychological mechanism."
_RICHER = f"{_EDIT} Write one whole function, and use every parameter."
_SIMPLER = "Write one simpler model, with fewer parameters, that fits as well as the best one."
_PAPER = (
    "Propose {count} distinct cognitive models that could explain this behaviour, as Python "
    "functions named model_1, model_2 and so on. Give each a docstring and a set of parameters that "
    "differs from the others' and from those already tried, and use every parameter."
)
_REPAIR = "This model failed:\n{code}\nThe error: {error}\nWrite the corrected function."


@dataclass(frozen=True)
class Round:
    """What all of an iteration's requests start from."""

    opening: str
    feedback: str
    parent: str  # the best model's source
    layout: Layout
    tried: Collection[str]  # structure hashes

    def prompt(self, instruction: str) -> str:
        return "\n\n".join(filter(None, [self.opening, self.feedback, instruction]))


@dataclass(frozen=True)
class Ask:
    request: Request
    read: Callable[[str], list[str]]  # from the reply to its candidates' sources
    repair: Callable[[str, str, int], "Ask"]  # from a failed source, its error and a seed


def plan_asks(protocol: Protocol, start: Round, count: int, seed: int) -> list[Ask]:
    seeds = [seed_from(seed, index) for index in range(count)]
    if protocol == "paper":
        request = Request(SYSTEM, start.prompt(_PAPER.format(count=count)), seeds[0])
        return [_function_ask(start, request)]
    if protocol == "edit":
        edits = plan_edits(start.parent, start.layout, count, seed)
        return [_edit_ask(start, edit, own) for edit, own in zip(edits, seeds, strict=True)]
    signature = ast.unparse(contract.model_function(contract.parse(start.parent)).args)
    asks = []
    for index, own in enumerate(seeds):
        simpler = index % 4 == 3 and bool(contract.bounds_of(start.parent))
        instruction, arguments = (_SIMPLER, "task") if simpler else (_RICHER, f"{signature},")
        prefill = f"```python\ndef model({arguments}"
        request = Request(SYSTEM, start.prompt(instruction), own, prefill, _until_function_ends)
        asks.append(_function_ask(start, request))
    return asks


def _function_ask(start: Round, request: Request) -> Ask:
    def repair(source: str, error: str, seed: int) -> Ask:
        prompt = f"{start.opening}\n\n{_REPAIR.format(code=fenced(source), error=error)}"
        prefill = "```python\ndef model(task"
        return _function_ask(start, Request(SYSTEM, prompt, seed, prefill, _until_function_ends))

    return Ask(request, models_in, repair)


def _until_function_ends(reply: str) -> Verdict:
    return "done" if function_has_ended(reply) else "continue"


def _edit_ask(start: Round, edit: Edit, seed: int) -> Ask:
    def repair(source: str, error: str, seed: int) -> Ask:
        complaint = " ".join(f"An earlier try failed: {error}".split())[:200]
        return _edit_ask(start, replace(edit, complaint=complaint), seed)

    guide = EditGuide(edit, start.layout, start.tried)
    request = Request(SYSTEM, start.prompt(_EDIT), seed, edit.prefill, guide)
    return Ask(request, lambda reply: [edit.splice(reply)], repair)
