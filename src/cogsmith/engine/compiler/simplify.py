"""Restates everyday NumPy in forms that Numba can compile. The interpreter runs the original.

Calls become calls of `everyday`'s functions, as `_everyday.<name>`. What is not recognised is left
as it is, for Numba to compile or refuse.
"""

import ast
from typing import Any

import numpy as np

from cogsmith.models import allowed
from cogsmith.responses.registry import DISTRIBUTIONS
from cogsmith.syntax import parse_expression

# Each reduction's arguments by position, as far as they are understood. `keepdims` goes by name.
_REDUCTIONS = {
    **dict.fromkeys(
        """max min sum prod mean std var argmax argmin any all median count_nonzero nansum
        nanmean""".split(),
        ("a", "axis"),
    ),
    "average": ("a", "axis", "weights"),
    "norm": ("x", "ord", "axis"),
}
_OPTIONS = {"std": "ddof", "var": "ddof", "average": "weights", "norm": "ord"}
_JOINS = {"concatenate", "stack", "vstack", "hstack", "column_stack"}
_TAKES_SHAPE = {"zeros", "ones", "full", "reshape"}
_TAKES_ARRAYS = {
    *(name for name in allowed.NUMPY if isinstance(getattr(np, name), np.ufunc)),
    *"argsort clip copy cumprod cumsum diff flip isclose nonzero outer roll round sort".split(),
    *"full_like ones_like zeros_like nan_to_num tile where".split(),
}
_CONSUMES = {"sum", "max", "min", "any", "all", "sorted", "list"}
_DTYPES = {"float": "float64", "int": "int64", "bool": "bool_"}
_LISTS = (ast.List, ast.Tuple, ast.ListComp)


def simplify(tree: ast.Module) -> ast.Module:
    simplified: ast.Module = _Simplifier(tree).visit(tree)
    return simplified


def begin_with_floats(tree: ast.Module, line: int) -> bool:
    """Makes floats of the integers that the list set on that line begins with, if it has any."""
    stores = [x for x in ast.walk(tree) if isinstance(x, ast.Subscript) and x.lineno == line]
    names = {ast.unparse(x).partition("[")[0] for x in stores if isinstance(x.ctx, ast.Store)}
    integers = [
        constant
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in names
        for constant in _listed_integers(node.value)
    ]
    for constant in integers:
        constant.value = float(constant.value)
    return bool(integers)


def _listed_integers(node: ast.expr) -> list[Any]:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(int()):
            return [node]
        case ast.List(listed) | ast.Dict(_, listed):
            parts = listed
        case ast.ListComp(part) | ast.DictComp(_, part) | ast.BinOp(ast.List() as part):
            parts = [part]
        case ast.UnaryOp(ast.USub(), part):
            parts = [part]
    return [constant for part in parts for constant in _listed_integers(part)]


class _Simplifier(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self.redefined = allowed.bound_names(tree)
        self.lists = {
            target.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign) and _is_list(node.value)
            for target in node.targets
            if isinstance(target, ast.Name)
        }

    def visit_For(self, node: ast.For) -> ast.AST:
        used = {x.id for part in node.body for x in ast.walk(part) if isinstance(x, ast.Name)}
        match node.iter:
            case ast.Call(ast.Name("reversed"), [ast.Name(name)]) if name in used:
                return node  # it may change as it is read, which a copy would not show
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.slice, ast.List):
            node.slice = self._as_array(node.slice)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            return ast.copy_location(_everyday("dot", node.left, node.right), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        for keyword in node.keywords:
            if keyword.arg == "dtype":
                keyword.value = self._dtype(keyword.value)
        called, replacement = node.func, None
        if isinstance(called, ast.Name) and called.id not in self.redefined:
            replacement = self._plain(called.id, node)
        elif isinstance(called, ast.Attribute):
            if ast.unparse(called.value) in ("np", "np.linalg"):
                replacement = self._function(called.attr, node)
            else:
                replacement = self._method(called.attr, called.value, node)
        return ast.copy_location(replacement or node, node)

    def _plain(self, name: str, call: ast.Call) -> ast.expr | None:
        if name in DISTRIBUTIONS and DISTRIBUTIONS[name].takes_arrays:
            call.args = [self._as_array(argument) for argument in call.args]
            for keyword in call.keywords:
                keyword.value = self._as_array(keyword.value)
        if not call.args or call.keywords:
            return None
        if name == "mixture":
            return _mixed(call.args)
        last = call.args[-1]
        if name in ("_choose", "softmax") and isinstance(last, ast.List | ast.Tuple):
            # A tuple needs no memory, but can be indexed only if its values are of one type.
            floats: list[ast.expr] = [
                ast.BinOp(x, ast.Mult(), ast.Constant(1.0)) for x in last.elts
            ]
            call.args[-1] = ast.Tuple(floats, ast.Load())
        if name in _CONSUMES:
            call.args[0] = self._listed(call.args[0], stops_early=name in ("any", "all"))
        if name in ("any", "all"):
            return _everyday(f"{name}_of", *call.args)
        if name == "reversed":
            return _everyday("backwards", *call.args)
        return ast.Call(_attribute("np", "abs"), call.args, []) if name == "abs" else None

    def _listed(self, node: ast.expr, stops_early: bool) -> ast.expr:
        match node:
            case ast.GeneratorExp() if not (stops_early and self._may_have_effect(node)):
                return ast.ListComp(node.elt, node.generators)
            case ast.Call(ast.Attribute(_, "values"), []) if "list" not in self.redefined:
                return ast.Call(ast.Name("list", ast.Load()), [node], [])
        return node

    def _may_have_effect(self, node: ast.AST) -> bool:
        called = [ast.unparse(x.func) for x in ast.walk(node) if isinstance(x, ast.Call)]
        harmless = (allowed.BUILTINS - self.redefined) | {"np.isnan", "np.abs", "math.isnan"}
        return not harmless.issuperset(called)

    def _method(self, name: str, owner: ast.expr, call: ast.Call) -> ast.expr | None:
        if name in (*_REDUCTIONS, "clip", "dot"):
            return self._function(name, ast.Call(call.func, [owner, *call.args], call.keywords))
        if name == "astype":
            call.args = [self._dtype(argument) for argument in call.args]
        elif name == "reshape":
            call.args = [_as_tuple(argument) for argument in call.args]
        return None

    def _function(self, name: str, call: ast.Call) -> ast.expr | None:
        if name in _REDUCTIONS:
            return _reduction(name, call)
        if name in ("array", "asarray"):
            return self._array(name, call)
        if call.args and name in _JOINS | _TAKES_SHAPE:
            call.args[0] = _as_tuple(call.args[0])
        if call.args and name in _JOINS and isinstance(joined := call.args[0], ast.Tuple):
            joined.elts = [self._as_array(part) for part in joined.elts]
        if name in _TAKES_SHAPE:
            call.args = [self._dtype(argument) for argument in call.args]
        if name in _TAKES_ARRAYS:
            arrays = call.args[:1] if name in ("tile", "roll", "flip") else call.args
            call.args[: len(arrays)] = map(self._as_array, arrays)
        if name == "clip":
            return _clip(call)
        n_arguments = {"dot": 2, "tile": 2, "where": 3}.get(name)
        if len(call.args) == n_arguments and not call.keywords:
            return _everyday(name, *call.args)
        return None

    def _array(self, name: str, call: ast.Call) -> ast.expr | None:
        if (given := _arguments(call, ("object", "dtype"))) is None or "object" not in given:
            return None
        values = _as_tuple(given["object"], nested=True)
        if "dtype" not in given:
            return _everyday(name, values)
        if name == "asarray" and not _is_list(values):  # it may be the same array, not a copy
            return None
        convert = ast.Attribute(_everyday("asarray", values), "astype", ast.Load())
        return ast.Call(convert, [self._dtype(given["dtype"])], [])

    def _as_array(self, node: ast.expr) -> ast.expr:
        if _is_list(node) or (isinstance(node, ast.Name) and node.id in self.lists):
            return _everyday("numeric", _as_tuple(node, nested=True))
        return node

    def _dtype(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name) and node.id in _DTYPES.keys() - self.redefined:
            return _attribute("np", _DTYPES[node.id])
        return node


def _mixed(parts: list[ast.expr]) -> ast.expr:
    """Its parts as one sequence, whose weights are all floats. A tuple needs no memory."""

    def pair(part: ast.expr) -> str:
        match part:
            case ast.Tuple([weight, distribution]) | ast.List([weight, distribution]):
                return f"(1.0 * ({ast.unparse(weight)}), {ast.unparse(distribution)})"
        return ast.unparse(part)

    code = f"({', '.join(map(pair, parts))},)"
    if any(isinstance(x, ast.Starred) for x in parts):
        each = "[(1.0 * _part[0], _part[1]) for _part in {}]"
        code = " + ".join(
            each.format(ast.unparse(x.value)) if isinstance(x, ast.Starred) else f"[{pair(x)}]"
            for x in parts
        )
    written = parse_expression(f"_mixture({code})")
    for node in ast.walk(written):
        ast.copy_location(node, parts[0])
    return written


def _reduction(name: str, call: ast.Call) -> ast.expr | None:
    positional = _REDUCTIONS[name]
    given = _arguments(call, positional, "keepdims", _OPTIONS.get(name, "axis"))
    if given is None or positional[0] not in given:
        return None
    keepdims = given.get("keepdims", ast.Constant(False))
    if not isinstance(keepdims, ast.Constant):
        return None
    values = _as_tuple(given[positional[0]], nested=True)
    option = given.get(_OPTIONS.get(name, ""))
    if name in ("average", "norm") and option:
        name += "_with"
        option = _as_tuple(option, nested=True)
    kernel = _attribute("_everyday", f"{name}_of")
    options = [option] if option else []
    if "axis" in given:
        along = "along_keeping" if keepdims.value else "along"
        arguments = (_everyday("asarray", values), given["axis"], ast.Tuple(options, ast.Load()))
        return _everyday(along, kernel, *arguments)
    if keepdims.value:
        if name.endswith("_with"):
            return None
        whole = (_everyday("asarray", values), ast.Tuple(options, ast.Load()))
        return _everyday("whole_keeping", kernel, *whole)
    if name == "norm_with":  # of a matrix, it is not that of its values
        return ast.Call(kernel, [_everyday("asarray", values), *options], [])
    if name == "average_with":
        options = [_everyday("flat", *options)]
    return ast.Call(kernel, [_everyday("flat", values), *options], [])


def _clip(call: ast.Call) -> ast.expr | None:
    if (given := _arguments(call, ("a", "a_min", "a_max"), "min", "max")) is None:
        return None
    clipped = given.get("a")
    for function, names in (("maximum", ("a_min", "min")), ("minimum", ("a_max", "max"))):
        for name in given.keys() & names:
            clipped = clipped and ast.Call(_attribute("np", function), [clipped, given[name]], [])
    return clipped if len(given) > 1 else None


def _arguments(call: ast.Call, positional: tuple[str, ...], *named: str) -> dict[str, Any] | None:
    """By name, without those that are None. None if there is one that is not listed."""
    given: dict[Any, ast.expr] = dict(zip(positional, call.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    if len(given) != len(call.args) + len(call.keywords) or given.keys() - {*positional, *named}:
        return None
    return {name: node for name, node in given.items() if getattr(node, "value", 0) is not None}


def _is_list(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):  # such as [0.0] * 3
        return isinstance(node.left, ast.List)
    return isinstance(node, _LISTS)


def _as_tuple(node: ast.expr, nested: bool = False) -> ast.expr:
    if not isinstance(node, ast.List | ast.Tuple) or not node.elts:
        return node
    return ast.Tuple([_as_tuple(x, nested) if nested else x for x in node.elts], ast.Load())


def _attribute(owner: str, name: str) -> ast.expr:
    return ast.Attribute(ast.Name(owner, ast.Load()), name, ast.Load())


def _everyday(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_attribute("_everyday", name), list(arguments), [])
