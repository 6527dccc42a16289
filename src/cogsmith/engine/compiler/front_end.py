"""Makes machine code from Python functions, with Numba as the front end.

Numba optimises every small function that it meets and makes machine code for it, then does so again
in each caller. Here it only writes IR, which is optimised once, with `allocator` linked in.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import codegen
from numba.core.registry import cpu_target

from cogsmith.engine.compiler import machine_code
from cogsmith.engine.compiler.allocator import allocator_for
from cogsmith.engine.compiler.machine_code import MachineCode

OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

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


def translate(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Numba's half of the work, which raises if the function cannot be typed."""
    with _writing_only_ir():
        [result] = numba.njit(signature, **OPTIONS, **options)(function).overloads.values()
    return result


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
