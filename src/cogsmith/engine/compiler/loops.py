"""Translates the harness's plain loops from Python into LLVM IR. It never sees a model.

Numba takes three seconds over the optimiser, which is more than a whole fit, and this takes a
hundredth of that. It knows only what the harness uses: floats, integers, vectors of floats and
tuples; assignment, `if`, `while`, `for ... in range` and the `sum` of floats over such a range; and
calls of such functions. A module's tuple of floats is a vector, and so is a slice of one with both
ends. A variable keeps the type of its first value. Nothing is checked: an index must be within its
vector, and `%` must get no negative number.

A kernel's arguments are tables: arrays of up to four axes, with `table[i, j]` and `table.shape[1]`.
One annotated as `Lanes` has a last axis besides, which is never indexed: every step is taken for
all its numbers at once. All the floats of such a kernel are lanes, and it cannot branch on them.
"""

import ast
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from types import FunctionType
from typing import Any, get_args, get_origin

import numpy as np
from llvmlite import ir

from cogsmith.engine.bayes.placement import N_LANES, Lanes
from cogsmith.syntax import parse_code

FLOAT = ir.DoubleType()
INT = ir.IntType(64)
BOOL = ir.IntType(1)
LANES = ir.VectorType(FLOAT, N_LANES)
N_AXES = 4
_TABLE, _TABLE_OF_LANES = (
    ir.LiteralStructType([kind.as_pointer(), *[INT] * N_AXES]) for kind in (FLOAT, LANES)
)
_VECTOR = ir.LiteralStructType([FLOAT.as_pointer(), INT])

_TYPES = {float: FLOAT, int: INT, bool: BOOL, None: ir.VoidType()}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Mod: "srem"}
_COMPARISONS = {
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Eq: "==", ast.NotEq: "!="},
}

# In place of a function: another one, or `Written` IR.
Substitutes = Mapping[Any, Any]


@dataclass(frozen=True)
class Written:
    """Marks a function that takes an IR builder and the arguments' values, and writes the call."""

    write: Callable[..., Any]


def translate(entries: list[Any], substitutes: Substitutes) -> str:
    """A module with these functions under their own names, for C's calling convention."""
    module = ir.Module()
    for entry in entries:
        _define(module, entry, [], substitutes)
    return str(module)


def translate_kernels(kernels: list[Any], substitutes: Substitutes) -> str:
    """Each `name` becomes `run_name`, which takes an address. There, each of its tables is the
    address of its values and the lengths of its axes."""
    module = ir.Module()
    for kernel in kernels:
        shape = ir.FunctionType(ir.VoidType(), [_TABLE.as_pointer()])
        entry = ir.Function(module, shape, f"run_{kernel.__name__}")
        builder = ir.IRBuilder(entry.append_basic_block())
        tables = []
        for index, parameter in enumerate(inspect.signature(kernel).parameters.values()):
            kind = _TABLE_OF_LANES if parameter.annotation is Lanes else _TABLE
            place = builder.gep(entry.args[0], [INT(index)])
            tables.append(builder.load(builder.bitcast(place, kind.as_pointer())))
        builder.call(_define(module, kernel, tables, substitutes), tables)
        builder.ret_void()
    return str(module)


def inline(builder: Any, function: Any, given: list[Any], substitutes: Substitutes) -> Any:
    """Writes a call in another compiler's module, which gets its own copy of the function."""
    before = set(builder.module.globals)
    defined = _define(builder.module, function, given, substitutes)
    for added in builder.module.functions:
        if added.name not in before and not added.is_declaration:
            added.linkage = "internal"
            added.attributes.add("alwaysinline")
    return builder.call(defined, given)


def _define(module: Any, function: Any, given: list[Any], substitutes: Substitutes) -> Any:
    """An argument has its annotated type if that is a number's, or else that of the first given."""
    if function.__name__ not in module.globals:
        signature = inspect.signature(function)
        annotations = [parameter.annotation for parameter in signature.parameters.values()]
        types = [_TYPES.get(x) or given[i].type for i, x in enumerate(annotations)]
        shape = ir.FunctionType(_type_of(signature.return_annotation), types)
        target = ir.Function(module, shape, function.__name__)
        target.written_as = function
        _Translator(function, target, substitutes).run()
    defined = module.globals[function.__name__]
    if getattr(defined, "written_as", function) is not function:
        raise TypeError(f"Two compiled functions are called {function.__name__}.")
    return defined


def _type_of(annotation: Any) -> Any:
    if get_origin(annotation) is tuple:
        return ir.LiteralStructType([_TYPES[x] for x in get_args(annotation)])
    return _TYPES.get(annotation) or _VECTOR


class _Translator(ast.NodeVisitor):
    """Visiting a statement writes it. Visiting an expression also returns its value."""

    def __init__(self, function: FunctionType, target: Any, substitutes: Substitutes) -> None:
        self.function = function
        self.target = target
        self.substitutes = {**_BUILT_IN, **substitutes}
        self.entry = ir.IRBuilder(target.append_basic_block())  # holds the variables' slots
        self.builder = ir.IRBuilder(target.append_basic_block())
        self.slots: dict[str, Any] = {}
        self.loop_ends: list[Any] = []
        self.float = LANES if any(x.type == _TABLE_OF_LANES for x in target.args) else FLOAT

    def run(self) -> None:
        [definition] = parse_code(inspect.getsource(self.function)).body
        assert isinstance(definition, ast.FunctionDef)
        first = self.builder.block
        for argument, value in zip(definition.args.args, self.target.args, strict=True):
            self.store(ast.Name(argument.arg), value)
        self.write(definition.body[bool(ast.get_docstring(definition)) :])
        if not self.builder.block.is_terminated:
            returns_nothing = isinstance(self.target.ftype.return_type, ir.VoidType)
            (self.builder.ret_void if returns_nothing else self.builder.unreachable)()
        self.entry.branch(first)

    def generic_visit(self, node: ast.AST) -> Any:
        raise NotImplementedError(f"the harness cannot use `{ast.unparse(node)}`")

    def write(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if not self.builder.block.is_terminated:
                self.visit(statement)

    def value(self, node: ast.expr, wanted: Any) -> Any:
        return _convert(self.builder, self.visit(node), wanted)

    def store(self, place: ast.expr, value: Any) -> None:
        if isinstance(place, ast.Tuple):
            for index, part in enumerate(place.elts):
                self.store(part, self.builder.extract_value(value, index))
            return
        if isinstance(place, ast.Name) and place.id not in self.slots:
            kind = self.float if value.type == FLOAT else value.type
            self.slots[place.id] = self.entry.alloca(kind)
        slot = self.slots[place.id] if isinstance(place, ast.Name) else self.element(place)
        stored = _convert(self.builder, value, slot.type.pointee)
        self.builder.store(stored, slot, align=_align(slot))

    def element(self, node: Any) -> Any:
        builder, table = self.builder, self.visit(node.value)
        first, *others = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        index = self.value(first, INT)
        for axis, other in enumerate(others, 1):
            index = builder.mul(index, builder.extract_value(table, 1 + axis))
            index = builder.add(index, self.value(other, INT))
        return builder.gep(builder.extract_value(table, 0), [index])

    def global_named(self, node: ast.expr) -> Any:
        return eval(ast.unparse(node), self.function.__globals__)

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Assign(self, node: ast.Assign) -> None:
        [place] = node.targets
        self.store(place, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.store(node.target, self.visit(ast.BinOp(node.target, node.op, node.value)))

    def visit_Return(self, node: ast.Return) -> None:
        if node.value:
            self.builder.ret(self.value(node.value, self.target.ftype.return_type))
        else:
            self.builder.ret_void()

    def visit_If(self, node: ast.If) -> None:
        test = self.value(node.test, BOOL)
        if isinstance(test, ir.Constant):  # what only the other branch calls is never translated
            self.write(node.body if test.constant else node.orelse)
            return
        with self.builder.if_else(test) as branches:
            for branch, statements in zip(branches, (node.body, node.orelse), strict=True):
                with branch:
                    self.write(statements)

    def visit_For(self, node: Any) -> None:
        if ast.unparse(node.iter.func) != "range" or len(node.iter.args) > 2 or node.orelse:
            self.generic_visit(node)
        *_, start, stop = INT(0), *(self.value(end, INT) for end in node.iter.args)
        counter = self.entry.alloca(INT)
        self.builder.store(start, counter)

        def goes_on() -> Any:
            count = self.builder.load(counter)
            self.builder.store(self.builder.add(count, INT(1)), counter)
            return self.builder.icmp_signed("<", count, stop), count

        self.loop(goes_on, node.body, node.target)

    def visit_While(self, node: ast.While) -> None:
        self.loop(lambda: (self.value(node.test, BOOL), None), node.body)

    def loop(self, goes_on: Any, statements: list[ast.stmt], variable: Any = None) -> None:
        """`goes_on` writes the test, and also returns the variable's next value."""
        test, body, end = (self.target.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        holds, value = goes_on()
        self.builder.cbranch(holds, body, end)
        self.builder.position_at_end(body)
        if variable:
            self.store(variable, value)
        self.loop_ends.append(end)
        self.write(statements)
        self.loop_ends.pop()
        if not self.builder.block.is_terminated:
            self.builder.branch(test)
        self.builder.position_at_end(end)

    def visit_Break(self, node: ast.Break) -> None:
        self.builder.branch(self.loop_ends[-1])

    def visit_Constant(self, node: ast.Constant) -> Any:
        return _constant(node.value)

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.slots:
            return self.builder.load(self.slots[node.id])
        value = self.global_named(node)
        return self.table(node.id, value) if isinstance(value, tuple) else _constant(value)

    def table(self, name: str, values: tuple[float, ...]) -> Any:
        module, kind = self.target.module, ir.ArrayType(FLOAT, len(values))
        if not (table := module.globals.get(name := f"{self.function.__module__}.{name}")):
            table = ir.GlobalVariable(module, kind, name)
            table.linkage, table.global_constant = "internal", True
            table.initializer = kind([*map(FLOAT, values)])
        return pack(self.builder, self.builder.gep(table, [INT(0), INT(0)]), INT(len(values)))

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return _constant(self.global_named(node))

    def visit_Subscript(self, node: Any) -> Any:
        if isinstance(node.value, ast.Attribute) and node.value.attr == "shape":
            return self.builder.extract_value(self.visit(node.value.value), 1 + node.slice.value)
        if isinstance(node.slice, ast.Slice):
            ends: Any = (node.slice.lower, node.slice.upper)
            start, stop = (self.value(end, INT) for end in ends)
            first = self.builder.gep(self.builder.extract_value(self.visit(node.value), 0), [start])
            return pack(self.builder, first, self.builder.sub(stop, start))
        place = self.element(node)
        return self.builder.load(place, align=_align(place))

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return pack(self.builder, *map(self.visit, node.elts))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            value = self.value(node.operand, BOOL)
            is_known = isinstance(value, ir.Constant)
            return BOOL(not value.constant) if is_known else self.builder.not_(value)
        if isinstance(node.op, ast.USub):
            return self.visit(ast.BinOp(ast.Constant(-1), ast.Mult(), node.operand))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        name = _ARITHMETIC[type(node.op)]
        left, right = _alike(self.builder, self.visit(node.left), self.visit(node.right))
        if left.type == INT and name != "div":
            return getattr(self.builder, name)(left, right)
        if left.type == LANES:
            return getattr(self.builder, f"f{name}")(left, right, flags=["contract"])
        floats = [_convert(self.builder, x, FLOAT) for x in (left, right)]
        return getattr(self.builder, f"f{name}")(*floats)

    def visit_Compare(self, node: ast.Compare) -> Any:
        [operator], [other] = node.ops, node.comparators
        left, right = _alike(self.builder, self.visit(node.left), self.visit(other))
        return _compare(self.builder, _COMPARISONS[type(operator)], left, right)

    # These two evaluate all their parts, which must therefore have no effect.

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        is_and = isinstance(node.op, ast.And)
        values = [self.value(x, BOOL) for x in node.values]
        unknown = [x for x in values if not isinstance(x, ir.Constant)]
        if any(bool(x.constant) != is_and for x in values if isinstance(x, ir.Constant)):
            return BOOL(not is_and)
        return reduce(self.builder.and_ if is_and else self.builder.or_, unknown or [BOOL(is_and)])

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        options = _alike(self.builder, self.visit(node.body), self.visit(node.orelse))
        return self.builder.select(self.value(node.test, BOOL), *options)

    def visit_Call(self, node: ast.Call) -> Any:
        called = self.global_named(node.func)
        if called is sum:
            return self.summed(*node.args)
        called = self.substitutes.get(called, called)
        given = [self.visit(argument) for argument in node.args]
        if isinstance(called, Written):
            return called.write(self.builder, *given)
        defined = _define(self.target.module, called, given, self.substitutes)
        pairs = zip(given, defined.args, strict=True)
        return self.builder.call(defined, [_convert(self.builder, x, to.type) for x, to in pairs])

    def summed(self, terms: Any) -> Any:
        """A loop that adds the terms in order. Its variables are its own, as in Python."""
        [loop] = terms.generators
        if loop.ifs:
            self.generic_visit(terms)
        outer, total = self.slots, ast.Name("<sum>")
        self.slots = {x: outer[x] for x in outer if x not in (total.id, loop.target.id)}
        self.store(total, FLOAT(0))
        addition = ast.AugAssign(total, ast.Add(), terms.elt)
        self.visit(ast.For(loop.target, loop.iter, [addition], []))
        result, self.slots = self.visit(total), outer
        return result


def pack(builder: Any, *values: Any) -> Any:
    packed = ir.LiteralStructType([value.type for value in values])(ir.Undefined)
    for index, value in enumerate(values):
        packed = builder.insert_value(packed, value, index)
    return packed


def _align(place: Any) -> int | None:
    """NumPy promises no more for lanes than for one float."""
    return 8 if place.type.pointee == LANES else None


def _constant(value: Any) -> Any:
    return _TYPES[type(value)](value)


def _convert(builder: Any, value: Any, wanted: Any) -> Any:
    """Only where Python would see no difference."""
    if value.type == wanted:
        return value
    if wanted == BOOL:
        return _compare(builder, "!=", value, value.type(0))
    if wanted == LANES:
        first = builder.insert_element(LANES(None), _convert(builder, value, FLOAT), INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), N_LANES)(None))
    if value.type == BOOL:
        return _convert(builder, builder.zext(value, INT), wanted)
    if (value.type, wanted) == (INT, FLOAT):
        return builder.sitofp(value, FLOAT)
    raise TypeError(f"the harness has a {value.type} where it needs a {wanted}")


def _alike(builder: Any, *values: Any) -> list[Any]:
    wanted = next((x for x in (LANES, FLOAT) if any(value.type == x for value in values)), INT)
    return [_convert(builder, value, wanted) for value in values]


def _compare(builder: Any, operator: str, left: Any, right: Any) -> Any:
    if left.type != FLOAT:
        return builder.icmp_signed(operator, left, right)
    compare = builder.fcmp_unordered if operator == "!=" else builder.fcmp_ordered  # as for NaN
    return compare(operator, left, right)


def _extreme(operator: str, builder: Any, *pair: Any) -> Any:
    first, second = _alike(builder, *pair)
    return builder.select(_compare(builder, operator, second, first), second, first)


def _external(name: str, builder: Any, x: Any) -> Any:
    """Calls a function of one number, from LLVM or the C library."""
    module, shape = builder.module, ir.FunctionType(x.type, [x.type])
    return builder.call(module.globals.get(name) or ir.Function(module, shape, name), [x])


def _zeros(builder: Any, length: Any) -> Any:
    """On the stack, until the function returns."""
    values = builder.alloca(FLOAT, length)
    bytes_at = builder.bitcast(values, ir.IntType(8).as_pointer())
    fill = builder.module.declare_intrinsic("llvm.memset", [bytes_at.type, INT])
    builder.call(fill, [bytes_at, ir.IntType(8)(0), builder.mul(length, INT(8)), BOOL(0)])
    return pack(builder, values, length)


def _intrinsic(name: str) -> Written:
    def write(builder: Any, x: Any) -> Any:
        kind = f"v{N_LANES}f64" if x.type == LANES else "f64"
        return _external(f"llvm.{name}.{kind}", builder, x)

    return Written(write)


_BUILT_IN = {
    abs: _intrinsic("fabs"),
    bool: Written(lambda builder, x: _convert(builder, x, BOOL)),
    float: Written(lambda builder, x: _convert(builder, x, FLOAT)),
    int: Written(lambda builder, x: builder.fptosi(x, INT)),
    len: Written(lambda builder, vector: builder.extract_value(vector, 1)),
    max: Written(partial(_extreme, ">")),
    min: Written(partial(_extreme, "<")),
    math.cos: _intrinsic("cos"),
    math.erfc: Written(partial(_external, "erfc")),  # LLVM has none of its own
    math.exp: _intrinsic("exp"),
    math.expm1: Written(partial(_external, "expm1")),
    math.floor: _intrinsic("floor"),  # a float, where Python's is an integer
    math.log1p: Written(partial(_external, "log1p")),
    math.sin: _intrinsic("sin"),
    math.sqrt: _intrinsic("sqrt"),
    math.isnan: Written(lambda builder, x: _compare(builder, "!=", x, x)),
    math.log: _intrinsic("log"),
    np.exp: _intrinsic("exp"),
    np.log: _intrinsic("log"),
    np.sqrt: _intrinsic("sqrt"),
    np.zeros: Written(_zeros),
}
