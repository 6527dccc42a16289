"""Plain Python functions, such as the paper's likelihoods: what they may use, and their bounds.

People wrote these without the contract in mind, so the allow-list is wider than a model's.
"""

import ast
import json
import math
import re
from collections.abc import Iterator

from cogsmith.models import allowed, contract
from cogsmith.models.contract import Bounds, ModelError

MODULES = ("numpy", "math", "random", "scipy.special", "scipy.stats", "scipy.optimize")
BUILTINS = allowed.BUILTINS | frozenset(
    """divmod filter isinstance map next print set str ArithmeticError AssertionError Exception
    FloatingPointError IndexError KeyError OverflowError TypeError ValueError
    ZeroDivisionError""".split()
)
_ATTRIBUTES = (allowed.NUMPY | allowed.MATH | allowed.METHODS) | frozenset(
    """ndarray float32 int32 int8 uint8 dtype finfo eps tiny errstate atleast_1d atleast_2d unique
    bincount flatnonzero argwhere isin isinf allclose array_equal average amax amin nanmax nanmin
    ptp einsum matmul inner transpose squeeze expand_dims split delete insert take pad identity
    diag fill_diagonal take_along_axis searchsorted digitize equal not_equal greater less negative
    reciprocal heaviside arctanh trunc mod reduce accumulate linalg norm inv solve tolist item add
    update setdefault sort random rand randn randint choice uniform normal seed default_rng special
    softmax log_softmax logsumexp expit log_expit logit xlogy ndtr log_ndtr gammaln stats beta
    entropy cdf pdf logcdf logpdf optimize minimize minimize_scalar differential_evolution x
    fun""".split()
)
_REFUSED = (ast.ClassDef, ast.Global, ast.AsyncFunctionDef, ast.Yield, ast.YieldFrom, ast.Match)
_UNNEEDED = (
    "if __name__ ==",
    "from typing import",
    "from __future__ import",
    "from numba import",
    "import numba",
)
_VECTOR_NAMES = ("parameters", "model_parameters", "params")
_JIT = re.compile(r"((numba|nb)\.)?n?jit\b")
_TEMPERATURE = re.compile(r"beta|temp|^inv", re.IGNORECASE)
_WIDE = 10  # a range to try where a parameter has no upper bound
_GIVEN = "# Bounds given: "  # a last line that cogsmith adds, so that a fit's source has them
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?:np\.)?inf\w*|[-+]?∞)"
_PAIR = re.compile(
    rf"[\[(]\s*{_NUMBER}\s*,\s*{_NUMBER}\s*[\])]"
    rf"|{_NUMBER}\s*(?:<=?|≤)\s*\w+\s*(?:<=?|≤)\s*{_NUMBER}"
    rf"|(?:between|from)\s+{_NUMBER}\s+(?:and|to)\s+{_NUMBER}"
)


def is_plain(source: str) -> bool:
    body = contract.parse(source).body
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    return not any(map(contract.takes_task, body)) and any(map(vector_name, functions))


def checked_tree(source: str) -> ast.Module:
    """Without a `__main__` block, annotations or Numba. Refuses what is outside the allow-list."""
    tree = contract.parse(source)
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith(_UNNEEDED)]
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
            node.decorator_list = [x for x in node.decorator_list if not _JIT.match(ast.unparse(x))]
    if problems := sorted(_problems(tree)):
        raise ModelError("refused", "line {}: {}".format(*problems[0]))
    return tree


def _problems(tree: ast.Module) -> Iterator[tuple[int, str]]:
    importable = f"only {', '.join(MODULES)} can be imported"
    for node in ast.walk(tree):
        if isinstance(node, _REFUSED):
            yield node.lineno, f"`{type(node).__name__.lower()}` is not allowed"
        elif isinstance(node, ast.Name) and node.id.startswith("__"):
            yield node.lineno, f"{node.id} is not allowed"
        elif isinstance(node, ast.Attribute):
            if node.attr not in _ATTRIBUTES or not isinstance(node.ctx, ast.Load):
                yield node.lineno, f"`{ast.unparse(node)}` is not on the allow-list"
        elif isinstance(node, ast.Import):
            if any(alias.name not in (*MODULES, "scipy") for alias in node.names):
                yield node.lineno, importable
        elif isinstance(node, ast.ImportFrom):
            if node.level or node.module not in (*MODULES, "scipy"):
                yield node.lineno, importable
            for alias in node.names:
                if alias.name not in _ATTRIBUTES:
                    yield node.lineno, f"`{alias.name}` is not on the allow-list"


def vector_name(function: ast.FunctionDef) -> str | None:
    return next((a.arg for a in function.args.args if a.arg in _VECTOR_NAMES), None)


def likelihood_function(source: str) -> ast.FunctionDef:
    functions = [n for n in contract.parse(source).body if isinstance(n, ast.FunctionDef)]
    found = [function for function in functions if vector_name(function)]
    found = [f for f in found if f.name.startswith("cognitive_model")] or found
    if len(found) != 1:
        raise ModelError(
            "contract",
            f"exactly one function such as cognitive_model(..., parameters) is needed, and there "
            f"are {len(found)}",
        )
    return found[0]


def with_bounds(source: str, bounds: Bounds) -> str:
    """These take the place of the docstring's. Those of other functions' parameters are ignored."""
    names = parameter_names(source)
    given = _given(source) | {name: pair for name, pair in bounds.items() if name in names}
    return f"{source.rstrip()}\n\n{_GIVEN}{json.dumps(given)}\n" if given else source


def trial_ranges(source: str) -> Bounds:
    """For the parameters that lack bounds: a range in which nearly any of them makes sense."""
    ranges = {}
    for name, pairs in _stated(source).items():
        # With a low inverse temperature every choice is near chance, and a leak hardly shows.
        low, high = min(pairs, default=(0, _WIDE if _TEMPERATURE.search(name) else 1))
        if len(pairs) != 1 or not _is_usable(low, high):
            low = low if math.isfinite(low) else min(high, _WIDE / 2) - _WIDE
            ranges[name] = (low, high if _is_usable(low, high) else low + _WIDE)
    return ranges


def bounds_of(source: str) -> Bounds:
    """The names and their order come from the code, and each one's bounds from the docstring."""
    stated = _stated(source)
    for name, pairs in stated.items():
        advice = f"Give them as `{name}: [0, 1]` in the docstring, or with --bounds {name}=0,1"
        if len(pairs) != 1:
            lacking = ", ".join(x for x in stated if len(stated[x]) == len(pairs))
            raise ModelError(
                "bounds", f"the docstring gives {len(pairs)} bounds for {lacking}. {advice}"
            )
        [(low, high)] = pairs
        if not _is_usable(low, high):
            raise ModelError(
                "bounds", f"{name}'s bounds ({low:g}, {high:g}) must be finite and rise. {advice}"
            )
    return {name: pairs.pop() for name, pairs in stated.items()}


def _is_usable(low: float, high: float) -> bool:
    return low < high and math.isfinite(high - low)


def _given(source: str) -> Bounds:
    line = source.rstrip().rpartition("\n")[2]
    try:
        pairs = json.loads(line.removeprefix(_GIVEN)) if line.startswith(_GIVEN) else {}
        return {name: (float(low), float(high)) for name, (low, high) in pairs.items()}
    except (ValueError, TypeError, AttributeError):
        raise ModelError(
            "bounds", "its last line does not give bounds as cogsmith writes them"
        ) from None


def _stated(source: str) -> dict[str, set[tuple[float, float]]]:
    function = likelihood_function(source)
    names = _parameter_names(function)
    others = [argument.arg for argument in function.args.args]
    stated: dict[str, set[tuple[float, float]]] = {name: set() for name in names}
    text = (ast.get_docstring(function) or "").replace("\N{MINUS SIGN}", "-")
    start = 0
    for pair in _PAIR.finditer(text):
        ends = [end.replace("np.", "").replace("∞", "inf") for end in pair.groups() if end]
        low, high = (float(re.sub(r"inf\w*", "inf", end)) for end in ends)
        for name in _subjects(text[start : pair.end()], names, others):
            stated[name].add((low, high))
        start = pair.end()
    return stated | {name: {pair} for name, pair in _given(source).items() if name in names}


def _subjects(text: str, names: list[str], others: list[str]) -> list[str]:
    """Whom the bounds at the end of this text belong to: the names that head its last entry."""
    for line in reversed(re.split(r"[\n;]", text)):
        line = re.sub(r"^(?:\W|\d|:?param\b|and\b|\w+\[\d+\])*", "", line)
        head = re.match(r"\w+(?:(?:\s*[,/&]\s*|\s+and\s+)\w+)*", line)
        words = re.findall(r"\w+", head[0]) if head else [""]
        if words[0] in names:
            return [word for word in words if word in names]
        if len(named := set(re.findall(r"\w+", line)) & set(names)) == 1:
            return list(named)
        if named or words[0] in others:
            break
    return []


def parameter_names(source: str) -> list[str]:
    return _parameter_names(likelihood_function(source))


def _parameter_names(function: ast.FunctionDef) -> list[str]:
    vector, by_place = vector_name(function), dict[int, str]()
    for node in ast.walk(function):
        if not isinstance(node, ast.Assign):
            continue
        target, value = node.targets[0], node.value
        targets = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        whole = rf"((np\.)?(as)?array\(|list\(|tuple\(|map\(float, )?{vector}(\[:\d*\])?(, .*)?\)?"
        is_unpacked = targets != [target] and not isinstance(value, ast.Tuple)
        if is_unpacked and re.fullmatch(whole, ast.unparse(value)):
            return [ast.unparse(name) for name in targets]
        values = value.elts if isinstance(value, ast.Tuple) else [value]
        for name, part in zip(targets, values, strict=False):
            if place := re.fullmatch(rf"(?:float\()?{vector}\[(\d+)\]\)?", ast.unparse(part)):
                by_place[int(place[1])] = ast.unparse(name)
    # One that is used where it stands is called by its place.
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript) and (
            place := re.fullmatch(rf"{vector}\[(\d+)\]", ast.unparse(node))
        ):
            by_place.setdefault(int(place[1]), place[0])
    if not by_place or sorted(by_place) != list(range(len(by_place))):
        raise ModelError(
            "bounds", f"its parameters cannot be named; unpack them, like `alpha, beta = {vector}`"
        )
    return [by_place[place] for place in sorted(by_place)]
