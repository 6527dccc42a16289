"""The allow-list: which syntax, names and attributes a model may use. All else is refused."""

import ast
import symtable
from collections.abc import Iterator, Mapping

from cogsmith.responses.registry import DISTRIBUTIONS

NUMPY = frozenset(
    """abs absolute all any append arange arctan argmax argmin argsort array asarray average bool_
    ceil clip column_stack concatenate copy cos count_nonzero cumprod cumsum diff divide dot e
    empty empty_like exp exp2 expm1 eye flip float64 floor full full_like hstack inf int64
    isclose isfinite isnan linspace log log10 log1p log2 logaddexp logical_and logical_not
    logical_or max maximum mean median min minimum multiply nan nan_to_num nanmean nansum
    newaxis nonzero ones ones_like outer pi power prod repeat roll round sign sin sort sqrt
    square stack std subtract add sum tanh tile var vstack where zeros zeros_like""".split()
)
MATH = frozenset(
    """atan ceil copysign cos e erf erfc exp expm1 fabs floor gamma inf isfinite isnan lgamma
    log log10 log1p log2 nan pi pow sin sqrt tanh""".split()
)
BUILTINS = frozenset(
    """abs all any bool dict enumerate float int len list max min pow range reversed round
    sorted sum tuple zip""".split()
)
GIVEN = frozenset({"np", "math", "softmax", "sigmoid"})
METHODS = frozenset(
    """T all any append argmax argmin argsort astype clip copy count cumsum dot extend fill
    flatten get index items keys max mean min ndim pop prod ravel reshape shape size std sum
    values var""".split()
)
_SYNTAX = (
    *(ast.Module, ast.FunctionDef, ast.arguments, ast.arg, ast.keyword, ast.Return, ast.Expr),
    *(ast.Assign, ast.AugAssign, ast.AnnAssign),
    *(ast.For, ast.While, ast.If, ast.Break, ast.Continue),
    *(ast.Pass, ast.Import, ast.alias, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.IfExp, ast.Compare),
    *(ast.Call, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Name, ast.List),
    *(ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
    *(ast.Load, ast.Store, ast.operator, ast.boolop, ast.unaryop, ast.cmpop, ast.Lambda),
)
# What `task` has: for a function, its argument in words, and None for a value.
OnTask = Mapping[str, str | None]
_IMPORTS = ("import numpy as np", "import math")


def bound_names(tree: ast.AST) -> set[str]:
    return {name for _, name in _bindings(tree)}


def outside_names(tree: ast.Module) -> set[str]:
    """Those that the code uses, and does not define."""
    helpers = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    return _global_names(symtable.symtable(ast.unparse(tree), "model", "exec")) - helpers


def _bindings(tree: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node, node.id
        elif isinstance(node, ast.arg):
            yield node, node.arg
        elif isinstance(node, ast.FunctionDef):
            yield node, node.name


def first_problem(tree: ast.Module, model: ast.FunctionDef, on_task: OnTask) -> str | None:
    problems = [(getattr(node, "lineno", 1), why) for node, why in _problems(tree, model, on_task)]
    return "line {}: {}".format(*min(problems, key=lambda found: found[0])) if problems else None


def _problems(
    tree: ast.Module, model: ast.FunctionDef, on_task: OnTask
) -> Iterator[tuple[ast.AST, str]]:
    for statement in tree.body:
        docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not (docstring or isinstance(statement, ast.FunctionDef | ast.Import | ast.ImportFrom)):
            yield statement, "code outside a function is not allowed, as it would outlive a call"
    for node, name in _bindings(tree):
        if name.startswith("_") and name != "_":
            yield node, f"names may not start with an underscore ({name})"
        elif name in ("np", "math", "task") and node is not model.args.args[0]:
            yield node, f"the name {name} cannot be given to anything else"

    undefined = outside_names(tree) - BUILTINS - GIVEN - DISTRIBUTIONS.keys()
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            if ast.unparse(node) not in _IMPORTS:
                yield node, "only `import numpy as np` and `import math` are allowed"
        elif isinstance(node, ast.Starred) and _is_call_of(parents[node], "mixture"):
            continue
        elif not isinstance(node, _SYNTAX):
            yield node, f"`{type(node).__name__.lower()}` is not allowed in a model"
        elif isinstance(node, ast.FunctionDef):
            yield from _function_problems(node, model)
        elif isinstance(node, ast.Attribute):
            if why := _attribute_problem(node, parents[node], on_task):
                yield node, why
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            if node.id in undefined:
                yield node, f"{node.id} is not defined"
            elif node.id in ("np", "math", "task") and not isinstance(parents[node], ast.Attribute):
                yield node, f"{node.id} can only be used as {node.id}.<name>"
        elif isinstance(node, ast.keyword) and node.arg in (None, "where"):
            # NumPy leaves the entries outside `where` as whatever the memory held before.
            yield node, "`**` and `where=` arguments are not allowed in a model"


def _is_call_of(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == name


def _global_names(scope: symtable.SymbolTable) -> set[str]:
    """Names that some scope looks up outside itself, even if another scope binds them."""
    names = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(_global_names, scope.get_children()))


def _function_problems(
    function: ast.FunctionDef, model: ast.FunctionDef
) -> Iterator[tuple[ast.AST, str]]:
    if function.decorator_list:
        yield function, "decorators are not allowed"
    for default in [*function.args.defaults, *function.args.kw_defaults]:
        literal = default.operand if isinstance(default, ast.UnaryOp) else default
        if function is not model and not isinstance(literal, ast.Constant | None):
            yield function, "a helper's defaults must be plain numbers, or they outlive a call"


def _attribute_problem(node: ast.Attribute, parent: ast.AST, on_task: OnTask) -> str | None:
    owner = node.value.id if isinstance(node.value, ast.Name) else None
    if not isinstance(node.ctx, ast.Load):
        return f"`{ast.unparse(node)}` cannot be assigned to"
    if owner == "task":
        if node.attr not in on_task:
            return f"task.{node.attr} does not exist; there are {', '.join(on_task)}"
        argument = on_task[node.attr]
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        if argument is None:
            return f"task.{node.attr} is a value, not a function" if call else None
        if not call or call.keywords or len(call.args) != bool(argument):
            return f"call it as task.{node.attr}({argument})"
        return None
    if owner == "np" and node.attr == "random":
        return "randomness is not allowed: return probabilities, and task.choose does the rest"
    if ast.unparse(node) == "np.linalg" and isinstance(parent, ast.Attribute):
        return None  # what follows it is judged below
    if ast.unparse(node.value) == "np.linalg":
        return None if node.attr == "norm" else f"`{ast.unparse(node)}` is not on the allow-list"
    names = {"np": NUMPY, "math": MATH}.get(owner or "", METHODS)
    return None if node.attr in names else f"`{ast.unparse(node)}` is not on the allow-list"
