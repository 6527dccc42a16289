"""Machine code as plain data, which can be kept, and loaded without Numba."""

import base64
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from cogsmith.engine.sandbox import pulse

_MOST_BITCODE = 1 << 20  # characters; more would keep a search's switchboard out of the cache


@dataclass(frozen=True)
class MachineCode:
    object_file: str  # in base 64
    needs: list[str]  # the symbols that it takes from the process
    is_portable: bool = True  # False if it holds an address, which only this process can use
    bitcode: str | None = None  # of a model without its allocator, in base 64, for `derivatives`


@dataclass(frozen=True)
class Loaded:
    engine: Any  # keeps the code alive

    def address(self, name: str) -> int:
        return int(self.engine.get_function_address(name))


def processor() -> tuple[str, str, str]:
    """Its kind, name and features. Code made for one processor may not run on another."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    _set_up()
    triple, name, features = processor()
    relocation = "static" if triple.startswith("x86") else "default"  # as LLVM's JIT requires
    return llvm.Target.from_triple(triple).create_target_machine(
        name, features, opt=2, reloc=relocation, codemodel="jitdefault", jit=True
    )


def parse(text: str) -> Any:
    machine = target_machine()
    module = llvm.parse_assembly(text)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    return module


def build(module: Any, entries: set[str], unroll: bool) -> MachineCode:
    module.link_in(parse(pulse.BEAT_IR))
    hide(module, but=entries)
    _optimise(module, unroll)
    object_file = base64.b64encode(target_machine().emit_object(module)).decode()
    return MachineCode(object_file, needed_by(module))


def _optimise(module: Any, unroll: bool) -> None:
    module.verify()
    builder = pass_builder(2, unroll)
    builder.getModulePassManager().run(module, builder)


def bitcode_of(module: Any) -> str | None:
    bitcode = base64.b64encode(module.as_bitcode()).decode()
    return bitcode if len(bitcode) <= _MOST_BITCODE else None


def as_one_function(bitcode: str, more: str) -> str:
    """The optimised IR of `model`, with every function that it calls written into it."""
    _set_up()
    module = llvm.parse_bitcode(base64.b64decode(bitcode))
    module.link_in(parse(more))
    module.link_in(parse(pulse.BEAT_IR))
    hide(module, but={"model"})
    for function in module.functions:
        if not function.is_declaration and function.name != "model":
            function.add_function_attribute("alwaysinline")
    module = parse(str(module).replace(" noinline", ""))
    for _ in range(2):  # loops are unrolled late, and only then can their arrays go
        _optimise(module, unroll=True)
    return str(module)


def hide(module: Any, but: set[str]) -> None:
    """What nothing outside can call may be inlined and dropped."""
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in but:
            symbol.linkage = "internal"


def pass_builder(level: int, unroll: bool) -> Any:
    options = llvm.create_pipeline_tuning_options(level)
    options.loop_vectorization = False  # on arrays this short it only takes time to compile
    options.loop_unrolling = unroll
    return llvm.create_pass_builder(target_machine(), options)


def needed_by(module: Any) -> list[str]:
    declared = [x.name for x in (*module.functions, *module.global_variables) if x.is_declaration]
    return [name for name in declared if not name.startswith("llvm.")]


def missing(code: MachineCode) -> list[str]:
    """The symbols that this process lacks. Loading the code without them would abort it."""
    _set_up()
    return [name for name in code.needs if not llvm.address_of_symbol(name)]


def load(code: MachineCode) -> Loaded:
    engine = _new_engine(target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(base64.b64decode(code.object_file)))
    engine.finalize_object()
    return Loaded(engine)


def _new_engine(machine: Any) -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


@cache
def _set_up() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.add_symbol(pulse.SYMBOL, pulse.ADDRESS)
    # The first engine makes the process's own symbols, such as `exp`, visible to LLVM.
    _new_engine(llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine())
