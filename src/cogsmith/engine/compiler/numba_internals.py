"""All use of Numba's internals, which are why `pyproject.toml` caps its version.

Numba optimises every small function that it meets and makes machine code for it, then does so again
in each caller. Here it only writes IR, which is optimised once, with `allocator` linked in. It
would also spend longer on the tape's functions than on the model, so `loops` translates those.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.core import cgutils, codegen, ir
from numba.core.registry import cpu_target
from numba.cpython.unsafe.tuple import tuple_setitem as tuple_setitem
from numba.extending import intrinsic, lower_builtin, overload, register_jitable, type_callable
from numba.np.numpy_support import as_dtype as as_dtype

from cogsmith.engine import given, tape
from cogsmith.engine.compiler import loops, machine_code
from cogsmith.engine.compiler.allocator import allocator_for
from cogsmith.engine.compiler.machine_code import MachineCode
from cogsmith.engine.harness import write_beat
from cogsmith.engine.sandbox import pulse
from cogsmith.responses import mixtures
from cogsmith.responses.choices import Choice
from cogsmith.responses.scales import Scale
from cogsmith.responses.times import TimedChoice

_POINTER = types.CPointer(types.float64)
_VECTOR = types.Array(types.float64, 1, "C")
_kinds: list[int] = []  # of the model that is being translated
_INLINED = {"error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}
_CALLED = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "boundscheck": True,
}

# Numba's functions take two more arguments, and return 0 or -2 if all went well. No array overlaps
# the tape, and saying so lets LLVM keep the tape's header in registers.
_ENTRY = """
declare i32 @translated(ptr, ptr, ptr, ptr)

define i32 @model(ptr noalias %cells, ptr noalias %parameters) {
  %result = alloca ptr
  %exception = alloca ptr
  store ptr null, ptr %exception
  %status = call i32 @translated(ptr %result, ptr %exception, ptr %cells, ptr %parameters)
  %gave_none = icmp eq i32 %status, -2
  %raised = select i1 %gave_none, i32 0, i32 %status
  ret i32 %raised
}
"""


class _Unoptimised(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _OnlyIR(codegen.JITCPUCodegen):
    _library_class = _Unoptimised

    def _add_module(self, module: Any) -> None:
        pass

    def set_env(self, name: str, environment: Any) -> None:
        pass


@cache
def _ir_writer() -> _OnlyIR:
    return _OnlyIR("cogsmith")


@contextmanager
def _writing_only_ir() -> Iterator[None]:
    context = cpu_target.target_context
    usual = context._internal_codegen
    context._internal_codegen = _ir_writer()
    try:
        yield
    finally:
        context._internal_codegen = usual


def prepare() -> None:
    """Imports the rest of Numba, and gives the process the symbols that its code may need."""
    # Numba would import all of scipy.linalg to look for BLAS, which `everyday.dot` makes needless.
    blas = "scipy.linalg.cython_blas"
    hidden = {} if blas in sys.modules else {blas: None}
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        with _writing_only_ir():
            cpu_target.target_context.refresh()
    finally:
        for name in hidden:
            del sys.modules[name]


def helper(function: Callable[..., Any]) -> Any:
    """One of a model's own. It is translated when the model is."""
    return numba.njit(**_CALLED)(function)


def translate(model: Callable[..., Any], kinds: Collection[int] = ()) -> Any:
    """Numba's half of the work, which raises if the model cannot be typed. `kinds` are those of
    the distributions that it may make."""
    _kinds[:] = kinds
    with _writing_only_ir():
        [result] = numba.njit(types.void(_POINTER, _POINTER), **_CALLED)(model).overloads.values()
    return result


def truncating_lines(translated: Any) -> Iterator[int]:
    """Python's `[0, 0]` can take a float, where Numba's would round it."""
    typed = translated.type_annotation
    for block in typed.blocks.values():
        for store in block.find_insts((ir.SetItem, ir.StaticSetItem)):
            target = typed.typemap[store.target.name]
            is_list = isinstance(target, types.List)
            held = target.dtype if is_list else getattr(target, "value_type", None)
            is_float = isinstance(typed.typemap[store.value.name], types.Float)
            if is_float and isinstance(held, types.Integer | types.Boolean):
                yield store.loc.line


def build(translated: Any) -> MachineCode:
    """Code with a function `model` of two pointers, which returns whether it raised."""
    module = machine_code.parse(translated.library.get_llvm_str())
    module.get_function(translated.fndesc.llvm_func_name).name = "translated"
    module.link_in(machine_code.parse(_ENTRY))
    machine_code.hide(module, but={"model", "NRT_incref", "NRT_decref"})
    _prune_counts(module)
    addresses = [x for x in module.global_variables if x.name.startswith("numba.dynamic.globals")]
    bitcode = machine_code.bitcode_of(module)
    module.link_in(machine_code.parse(allocator_for(machine_code.needed_by(module))))
    code = machine_code.build(module, {"model"}, unroll=True)
    return replace(code, is_portable=not addresses, bitcode=bitcode)


def _prune_counts(module: Any) -> None:
    """Numba's pass that cancels reference counts must see them before they are inlined."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_refprune_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, machine_code.pass_builder(0, unroll=False))


# Functions for compiled models to call

compiled = register_jitable(**_INLINED)


def version_of(function: Callable[..., Any]) -> Any:
    """A decorator. Its function gets the types of this one's arguments, and returns the code to
    compile for them, or None if it has none."""
    return overload(function, strict=False, jit_options=_INLINED)


@intrinsic
def present(typing_context: Any, optional: Any) -> Any:
    """The value of a variable that began as None. Numba's cast raises if it still is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, optional.type, arguments[0])
        return arguments[0]

    return optional.type(optional.type), generate


@intrinsic
def shaped(typing_context: Any, vector: Any, shape: Any) -> Any:
    """`reshape` for a new vector of the right size. Numba's own calls into C to work that out."""
    table = types.Array(vector.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(vector)(context, builder, arguments[0])
        sizes = cgutils.unpack_tuple(builder, arguments[1])
        strides = [source.itemsize]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        result = context.make_array(table)(context, builder)
        shared = {name: getattr(source, name) for name in ("data", "itemsize", "meminfo")}
        context.populate_array(result, shape=sizes, strides=strides, **shared)
        context.nrt.incref(builder, vector, arguments[0])
        return result._getvalue()

    return table(vector, types.UniTuple(types.intp, len(shape))), generate


# The tape's functions


def _call(builder: Any, function: Any, cells: Any, *others: Any) -> Any:
    arguments = [loops.pack(builder, cells, loops.INT(0)), *others]
    written: dict[Any, Any] = {pulse.beat: write_beat, mixtures.is_kind: _write_is_kind}
    written[mixtures.is_mixed] = lambda builder, numbers: loops.BOOL(mixtures.MIXTURE in _kinds)
    substitutes = {x: loops.Written(write) for x, write in written.items()}
    return loops.inline(builder, function, arguments, substitutes)


def _write_is_kind(builder: Any, part: Any, kind: Any) -> Any:
    if kind.constant not in _kinds:
        return loops.BOOL(False)
    if len(_kinds) == 1:
        return loops.BOOL(True)
    own = builder.load(builder.gep(builder.extract_value(part, 0), [loops.INT(mixtures.KIND)]))
    return builder.fcmp_ordered("==", own, loops.FLOAT(kind.constant))


def _offer(function: Any, typer: Any, *others: Any) -> None:
    """`others` are the types of its arguments after the tape."""
    type_callable(function)(lambda context: typer)

    @lower_builtin(function, _POINTER, *others)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, function, *arguments)


def _offer_commit(function: Any, of_distributions: Any) -> None:
    """`choose` or `respond`, which go straight to the `commit` of a family."""

    def family_of(prediction: Any) -> Any:
        if getattr(prediction, "instance_class", None) is mixtures.Prediction:
            return of_distributions
        return Choice if function is given.choose and _are_probabilities(prediction) else None

    def typer(cells: Any, prediction: Any) -> Any:
        family = family_of(prediction)
        return family and numba.typeof(family.returns(0))

    type_callable(function)(lambda context: typer)

    @lower_builtin(function, _POINTER, types.Any)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = _numbers(context, builder, signature.args[1], arguments[1])
        return _call(builder, family_of(signature.args[1]).commit, arguments[0], numbers)


def _are_probabilities(prediction: Any) -> bool:
    """By their type: those that need no copy."""
    is_tuple = isinstance(prediction, types.BaseTuple)
    is_numbers = is_tuple and all(isinstance(x, types.Float | types.Integer) for x in prediction)
    return bool(is_numbers or prediction == _VECTOR)


def _numbers(context: Any, builder: Any, kind: Any, prediction: Any) -> Any:
    """As a vector of `loops`."""
    if hasattr(kind, "instance_class"):
        kind, prediction = _VECTOR, builder.extract_value(prediction, 0)
    if kind == _VECTOR:
        array = context.make_array(_VECTOR)(context, builder, prediction)
        return loops.pack(builder, array.data, array.nitems)
    values = cgutils.alloca_once(builder, loops.FLOAT, len(kind))
    for index, own in enumerate(kind):
        value = context.cast(builder, builder.extract_value(prediction, index), own, types.float64)
        builder.store(value, builder.gep(values, [loops.INT(index)]))
    return loops.pack(builder, values, loops.INT(len(kind)))


@version_of(given.choose)
def _choose_from_other(cells: Any, probabilities: Any) -> Any:
    def copying(cells: Any, probabilities: Any) -> Any:
        values = np.empty(len(probabilities))
        for option in range(len(values)):
            values[option] = probabilities[option]
        return given.choose(cells, values)

    is_taken = hasattr(probabilities, "instance_class") or _are_probabilities(probabilities)
    return None if is_taken else copying


_offer(tape.next_trial, lambda cells: types.boolean)
_offer(tape.rule_out, lambda cells: types.boolean)
_offer(tape.see, lambda cells, offset, after: types.float64, types.int64, types.int64)
_offer(tape.keep, lambda cells, value: types.float64, types.float64)
_offer(tape.log_likelihood, lambda cells: types.float64)
_offer_commit(given.choose, TimedChoice)
_offer_commit(given.respond, Scale)
