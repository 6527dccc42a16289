"""Holds some of a model's parameters at given values, or takes them out."""

import ast
from collections.abc import Mapping

from cogsmith.errors import CogsmithError
from cogsmith.models import contract
from cogsmith.models.identities import folded
from cogsmith.syntax import parse_code


def with_fixed(source: str, values: Mapping[str, float]) -> str:
    """They become the function's first lines. Other models' parameters are ignored."""
    bounds = contract.bounds_of(source)
    if not (fixed := {name: float(values[name]) for name in bounds if name in values}):
        return source
    for name, value in fixed.items():
        low, high = bounds[name]
        if not low <= value <= high:
            raise CogsmithError(f"{name}={value:g} is outside its bounds ({low:g}, {high:g}).")
    tree = contract.parse(source)
    function = contract.model_function(tree)
    task, *parameters = function.args.args
    defaults = function.args.defaults[len(function.args.defaults) - len(parameters) :]
    free = [index for index, name in enumerate(bounds) if name not in fixed]
    function.args.args = [task, *(parameters[index] for index in free)]
    function.args.defaults = [defaults[index] for index in free]
    first = 0 if ast.get_docstring(function) is None else 1
    lines = [f"{name} = {value!r}" for name, value in fixed.items()]
    function.body[first:first] = parse_code("\n".join(lines)).body
    return ast.unparse(tree) + "\n"


def without_parameter(source: str, name: str, stand_in: str) -> str:
    """The model with a number, or another of its parameters, wherever this one was."""
    tree = contract.parse(source)
    function = contract.model_function(tree)
    index = contract.parameter_names(source).index(name)
    del function.args.args[1 + index], function.args.defaults[index]
    uses = [x for x in ast.walk(function) if isinstance(x, ast.Name) and x.id == name]
    is_rebound = any(isinstance(x.ctx, ast.Store) for x in uses)
    if is_rebound or any(isinstance(x, ast.arg) and x.arg == name for x in ast.walk(function)):
        first = 0 if ast.get_docstring(function) is None else 1
        function.body[first:first] = parse_code(f"{name} = {stand_in}").body
    else:
        for use in uses:
            use.id = stand_in  # as text, which is parsed again below
    return ast.unparse(folded(contract.parse(ast.unparse(tree)))) + "\n"
