"""Writes into a model that a parameter follows a trial's own measure."""

import ast
from collections.abc import Sequence
from typing import Literal

from cogsmith.errors import CogsmithError
from cogsmith.models import contract
from cogsmith.models.allowed import bound_names
from cogsmith.syntax import parse_code, parse_expression
from cogsmith.tasks.measures import Slope

Link = Literal["identity", "logit", "log"]

_LARGEST = 2  # slope of a logit or a log


def link_of(low: float, high: float) -> Link:
    """A share stays within 0 and 1, and what is positive stays so. No widening changes it."""
    return "identity" if low < 0 else "logit" if high <= 1 else "log"


def with_slopes(source: str, slopes: Sequence[Slope]) -> str:
    """Those of other models' parameters are ignored."""
    bounds = contract.bounds_of(source)
    wanted = [x for x in slopes if x.parameter in bounds]
    if not wanted:
        return source
    tree = contract.parse(source)
    function = contract.model_function(tree)
    for name in dict.fromkeys(x.parameter for x in wanted):
        own = [x for x in wanted if x.parameter == name]
        low, high = bounds[name]
        link = link_of(low, high)
        reach = (high - low) / 2 if link == "identity" else _LARGEST
        if taken := {*(x.name for x in own), f"{name}_now"} & bound_names(tree):
            raise CogsmithError(
                f"The formula for {name} needs the name {min(taken)}. Rename yours."
            )
        push = " + ".join(f"{x.name} * task.{x.field}" for x in own)
        moved = {
            "identity": f"{name} + {push}",
            "logit": f"{name} / ({name} + (1 - {name}) * np.exp(-({push})))",
            "log": f"{name} * np.exp({push})",
        }
        _follow_in_trials(function, name, moved[link])
        function.args.args += [ast.arg(x.name) for x in own]
        function.args.defaults += [parse_expression(f"({-reach:g}, {reach:g})") for _ in own]
    return ast.unparse(tree) + "\n"


def _follow_in_trials(function: ast.FunctionDef, name: str, value: str) -> None:
    """The new value is worked out as late as it can be, since its measure may come late."""

    def uses(node: ast.AST) -> list[ast.Name]:
        return [x for x in ast.walk(node) if isinstance(x, ast.Name) and x.id == name]

    whiles = [x for x in ast.walk(function) if isinstance(x, ast.While)]
    loops = [x for x in whiles if ast.unparse(x.test) == "task.next_trial()"]
    inside = [use for loop in loops for use in uses(loop)]
    if len(inside) < len(uses(function)) or any(isinstance(x.ctx, ast.Store) for x in inside):
        raise CogsmithError(
            f"The model sets {name}, or uses it outside `while task.next_trial():`, so it cannot "
            "follow a trial's measure. Move those lines into the loop, or give them another name."
        )
    for loop in (x for x in loops if uses(x)):
        first = next(index for index, line in enumerate(loop.body) if uses(line))
        for use in uses(loop):
            use.id = f"{name}_now"
        loop.body[first:first] = parse_code(f"{name}_now = {value}").body
