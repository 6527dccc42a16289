"""The model contract, as far as it can be checked without running anything."""

import ast
import math
import re
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cogsmith.errors import CogsmithError
from cogsmith.models import allowed
from cogsmith.responses.choices import CHOICES
from cogsmith.responses.mixtures import OF_ANY_RESPONSE
from cogsmith.responses.registry import FAMILIES
from cogsmith.storage import fingerprint
from cogsmith.syntax import parse_code, parse_expression
from cogsmith.tasks.layout import Layout

MAX_SOURCE_CHARACTERS = 20_000
MAX_PARAMETERS = 40

_OF_ANY = {x.name for x in OF_ANY_RESPONSE}

Bounds = dict[str, tuple[float, float]]


class ModelError(CogsmithError):
    """A model that breaks the contract or fails to run. `kind` names the failure."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(kind, reason)
        self.kind, self.reason = kind, reason

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Model:
    name: str
    source: str


def failure_of(model: Model, error: ModelError) -> CogsmithError:
    """For whoever wrote the model."""
    hint = ""
    if re.search(r"\b(nan|inf)\b.*\(with ", error.reason):
        hint = (
            ". If the model is undefined at some values, rule them out with a line such as "
            "`task.require(precision > 0)`"
        )
    return CogsmithError(f"The model {model.name} failed: {error}{hint}")


def read_model(path: Path, name: str | None = None) -> Model:
    try:
        with tokenize.open(path) as file:
            return Model(name or path.stem, file.read(MAX_SOURCE_CHARACTERS + 1))
    except (OSError, SyntaxError, UnicodeError) as error:
        raise CogsmithError(f"The model file {path} cannot be read: {error}") from None


def parse(source: str, limited: bool = True) -> ast.Module:
    """Only the library's switchboard, which holds every mechanism, is not `limited` in size."""
    if limited and len(source) > MAX_SOURCE_CHARACTERS:
        raise ModelError("syntax", f"the code is over {MAX_SOURCE_CHARACTERS:,} characters long")
    try:
        tree = parse_code(source)
    except SyntaxError as error:
        raise ModelError("syntax", f"line {error.lineno}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise ModelError("syntax", "the code cannot be parsed") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value > 1e308:
            raise ModelError("refused", f"line {node.lineno}: the number is too large")
    return tree


def takes_task(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and [a.arg for a in node.args.args[:1]] == ["task"]


def model_function(tree: ast.Module) -> ast.FunctionDef:
    functions = [
        node for node in tree.body if isinstance(node, ast.FunctionDef) and takes_task(node)
    ]
    if len(functions) != 1:
        raise ModelError(
            "contract", f"exactly one function must take `task` first, and {len(functions)} do"
        )
    return functions[0]


def bounds_of(source: str, limited: bool = True) -> Bounds:
    arguments = model_function(parse(source, limited)).args
    if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs:
        raise ModelError("contract", "list each parameter plainly, as name=(low, high)")
    names = [argument.arg for argument in arguments.args[1:]]
    if limited and len(names) > MAX_PARAMETERS:
        raise ModelError("contract", f"a model has at most {MAX_PARAMETERS} parameters")
    if len({"task", *names}) <= len(names):
        raise ModelError("contract", "a parameter is named twice")
    return {name: _read_bounds(name, default) for name, default in _defaults(arguments).items()}


def _defaults(arguments: ast.arguments) -> dict[str, ast.expr | None]:
    """Of each parameter. `task` may have one too."""
    names = [argument.arg for argument in arguments.args[1:]]
    defaults = [None] * len(names) + arguments.defaults
    return dict(zip(names, defaults[len(defaults) - len(names) :], strict=True))


def _read_bounds(name: str, default: ast.expr | None) -> tuple[float, float]:
    try:
        pair = ast.literal_eval(default) if isinstance(default, ast.Tuple | ast.List) else ()
        low, high = (float(+bound) for bound in pair)
    except (ValueError, TypeError, OverflowError):
        raise ModelError(
            "bounds", f"{name} needs its bounds as its default, like {name}=(0, 1)"
        ) from None
    if not (low < high and math.isfinite(high - low)):
        raise ModelError("bounds", f"{name}'s bounds ({low:g}, {high:g}) must be finite and rise")
    return low, high


def parameter_names(source: str) -> list[str]:
    return [argument.arg for argument in model_function(parse(source)).args.args[1:]]


def with_bounds(source: str, bounds: Bounds) -> str:
    """With these in place of its own. Those of other models' parameters are ignored."""
    tree = parse(source)
    arguments = model_function(tree).args
    names = parameter_names(source)
    if not bounds.keys() & names:
        return source
    pairs = [bounds.get(x) or _read_bounds(x, old) for x, old in _defaults(arguments).items()]
    arguments.defaults = [parse_expression(repr(pair)) for pair in pairs]
    return ast.unparse(tree) + "\n"


def check(source: str, layout: Layout, limited: bool = True) -> Bounds:
    """Refuses code outside the allow-list, and returns the parameters' bounds."""
    tree, bounds = parse(source, limited), bounds_of(source, limited)
    function = model_function(tree)
    try:
        on_task = dict(task_attributes(layout))
        if "task.require" in source:  # messages to an LLM, which list the rest, do not offer it
            on_task.setdefault("require", "condition")
        problem = allowed.first_problem(tree, function, on_task)
    except SyntaxError as error:
        raise ModelError("syntax", error.msg) from None
    except RecursionError:
        raise ModelError("syntax", "the code is nested too deeply") from None
    if problem:
        raise ModelError("refused", problem)
    unsuited = allowed.outside_names(tree) - distributions_for(layout)
    for family in FAMILIES:
        if any(x.name in unsuited - _OF_ANY for x in family.distributions):
            raise ModelError(
                "contract",
                f"it predicts {family.kind}, and there are none to predict. If the data has them, "
                f"add {family.declared_by} in the task file",
            )
    if unsuited & _OF_ANY:
        raise ModelError(
            "contract",
            f"{min(unsuited & _OF_ANY)} is for times and scales. Probabilities of choices are "
            "mixed by adding, as in (1 - lapse) * softmax(values) + lapse / 2",
        )
    return bounds


def distributions_for(layout: Layout) -> set[str]:
    return {distribution.name for step in layout.steps for distribution in step.distributions}


def task_attributes(layout: Layout) -> allowed.OnTask:
    functions = {"next_trial": ""}
    if layout.choices:
        functions["choose"] = "probabilities"
    if layout.scales:
        functions["respond"] = str(layout.scales[0].distributions[0])
    return functions | dict.fromkeys([*(field.name for field in layout.fields), *layout.constants])


def as_predicted(source: str, layout: Layout, limited: bool = True) -> Layout:
    """With only the responses that this model predicts. The code alone says which those are, so a
    model cannot leave out the trials that it would predict badly."""
    if layout.responses == (CHOICES,):
        return layout
    check(source, layout, limited)
    tree = parse(source, limited)
    called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = allowed.outside_names(tree) - _OF_ANY
    kinds = [step.kinds[0] for step in layout.steps if f"task.{step.verb}" in called]
    kinds += [
        step.kind for step in layout.steps if any(x.name in names for x in step.distributions)
    ]
    return layout.only(kinds or layout.responses)


def in_words(responses: Sequence[str]) -> str:
    *others, last = responses
    return f"{', '.join(others)} and {last}" if others else f"{last} alone"


def structure_hash(source: str) -> str:
    """Equal for models that differ only in names, comments, docstrings or layout."""
    tree = parse(source)
    model_function(tree).name = "model"
    renamed: dict[str, str] = {}
    bound = allowed.bound_names(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Module) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
        for attribute in ("id", "arg", "name"):
            if (name := getattr(node, attribute, None)) in bound:
                setattr(node, attribute, renamed.setdefault(name, f"v{len(renamed)}"))
    return fingerprint(ast.dump(tree))
