"""Rewrites a compiled model so that one run also gives its gradient.

This is forward differentiation of optimised LLVM IR. Beside each number that depends on a
parameter runs its tangent: a vector of its slope in every parameter. Tangents follow the branches
that their numbers take, so nothing in a model needs another form. An arena holds those of arrays.

The numbers themselves are computed as before. A wrong tangent could therefore slow a sampler down,
but never bias it.
"""

import re
from itertools import count

from cogsmith.engine.compiler import allocator, machine_code
from cogsmith.engine.compiler.machine_code import MachineCode
from cogsmith.responses.header import ENTRIES, LOG_SUM, PRODUCT

_NAME = r'%(?:"[^"]*"|[-\w.$]+)'
_VALUE = rf"{_NAME}|[-\w.+]+"
_FLAGS = r"(?:(?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast) )*"
_RESULT = re.compile(rf"\s*({_NAME}) = (?:tail |notail )?(.*)")
_OFFSET = re.compile(rf"getelementptr [\w ]*i8, ptr (?P<base>{_NAME}), i64 (?P<bytes>\d+)$")

# Each function's slope in each argument, as steps in reverse Polish: x and y are its arguments, r
# is its result, and any other word is an instruction or a function of the C library.
_SLOPES = {
    "exp": ["r"],
    "exp2": ["r 0.6931471805599453 fmul"],
    "exp10": ["r 2.302585092994046 fmul"],
    "expm1": ["r 1.0 fadd"],
    "log": ["1.0 x fdiv"],
    "log2": ["1.4426950408889634 x fdiv"],
    "log10": ["0.4342944819032518 x fdiv"],
    "log1p": ["1.0 x 1.0 fadd fdiv"],
    "sqrt": ["0.5 r fdiv"],
    "pow": ["y r fmul x fdiv", "r x log fmul"],
    "powi": ["y r fmul x fdiv"],
    "sin": ["x cos"],
    "cos": ["0.0 x sin fsub"],
    "tan": ["r r fmul 1.0 fadd"],
    "sinh": ["x cosh"],
    "cosh": ["x sinh"],
    "tanh": ["1.0 r r fmul fsub"],
    "atan": ["1.0 x x fmul 1.0 fadd fdiv"],
    "erf": ["0.0 x x fmul fsub exp 1.1283791670955126 fmul"],
    "erfc": ["0.0 x x fmul fsub exp -1.1283791670955126 fmul"],
    "fabs": ["r x fdiv"],
    "copysign": ["r x fdiv", "0.0"],
    **{name: ["0.0"] for name in ("floor", "ceil", "trunc", "rint", "round", "nearbyint")},
}
_SUMS = (PRODUCT, LOG_SUM)
_EXTREMES = ("maxnum", "minnum", "maximum", "minimum")
_CALLED = ("log", "exp", "sin", "cos", "sinh", "cosh")  # by those slopes


class NoDerivative(Exception):
    """The model does something to a number that is not followed here."""


def width_for(n_parameters: int) -> int:
    """Whole registers."""
    return 2 if n_parameters <= 2 else -(-n_parameters // 4) * 4


def differentiated(code: MachineCode, n_parameters: int) -> MachineCode:
    """The same `model`, which keeps the tangents of the tape's product and of its sum of
    logarithms, in that order, just after its parameters."""
    assert code.bitcode
    text = machine_code.as_one_function(code.bitcode, allocator.plain_allocator(code.needs))
    found = re.search(r"^define [^\n]*@model\([^\n]*\n(.*?)^}", text, re.DOTALL | re.MULTILINE)
    assert found
    if "@calloc(" in found[1]:  # LLVM makes one of a malloc that is then zeroed
        raise NoDerivative("calloc")
    body = "\n".join(_Rewriter(found[1].splitlines(), n_parameters).rewritten())
    body = re.sub(r"(tail )?call [^@\n]*@malloc(\(i64 [^)]*\)).*", r"call ptr @take\2", body)
    # A list's destructor, which is a function apart, frees the arrays in it.
    body, others = (
        re.sub(r"(tail )?call [^@\n]*@free(\(.*\)).*", r"call void @leave\2", part)
        for part in (body, text[: found.start()] + text[found.end() :])
    )
    others = re.sub(r"^declare [^\n]*@([mc]alloc|free)\(.*$", "", others, flags=re.MULTILINE)
    calls = [f"declare double @{x}(double)" for x in _CALLED if f"double @{x}(" not in others]
    header = "define i32 @model(ptr noalias %cells, ptr noalias %parameters) {"
    whole = "\n".join([others, allocator.arena(width_for(n_parameters)), *calls, header, body, "}"])
    return machine_code.build(machine_code.parse(whole), {"model"}, unroll=False)


class _Rewriter:
    def __init__(self, lines: list[str], n_parameters: int) -> None:
        self.lines = [re.sub(r", ![\w.]+ !\d+", "", line) for line in lines]
        self.lines = [line for line in self.lines if "@llvm.lifetime." not in line]
        self.n_parameters = n_parameters
        self.width = width_for(n_parameters)
        self.vector = f"<{self.width} x double>"
        matches = filter(None, map(_RESULT.match, self.lines))
        self.definitions = {match[1]: match[2] for match in matches}
        self.names = (f"%tangent.step{number}" for number in count())
        self.written: list[str] = []
        self.tangents: dict[str, str] = {}  # of the numbers that depend on a parameter
        while fresh := [name for name in self.definitions if self._gains_tangent(name)]:
            self.tangents |= {name: next(self.names) for name in fresh}

    def _gains_tangent(self, name: str) -> bool:
        instruction = self.definitions[name]
        if name in self.tangents:
            return False
        if instruction.startswith("load double"):
            return self._holds_tangent(_addresses(instruction)[0])
        if instruction.startswith(("fcmp", "fptosi", "fptoui")) or "is.fpclass" in instruction:
            return False
        return any(used in self.tangents for used in re.findall(_NAME, instruction))

    def _base(self, address: str) -> str:
        while (instruction := self.definitions.get(address, "")).startswith("getelementptr"):
            address = _addresses(instruction)[0]
        return address

    def _slot(self, address: str, base: str) -> int | None:
        """Its index from that argument, if that is a constant."""
        found = _OFFSET.match(self.definitions.get(address, ""))
        if found and found["base"] == base:
            return int(found["bytes"]) // 8
        return 0 if address == base else None

    def _holds_tangent(self, address: str) -> bool:
        return (
            self._base(address) not in ("%cells", "null") or self._slot(address, "%cells") in _SUMS
        )

    def rewritten(self) -> list[str]:
        """The tape's header is copied to variables and back. LLVM could not tell that no trial's
        cell is one of its slots, and would store each of them in every trial."""
        has_label = self.lines[0].split(";")[0].strip().endswith(":")
        self.written += [*self.lines[:has_label], "call void @take_all_back()"]
        header = {x: self._slot(x, "%cells") for x in ["%cells", *self.definitions]}
        slots = {name: x for name, x in header.items() if x is not None and x < ENTRIES}
        copies = [("double", f"%header.{x}", "%cells", x) for x in range(ENTRIES)]
        copies += [
            (self.vector, f"%header.tangent{x}", "%parameters", self.n_parameters + n * self.width)
            for n, x in enumerate(_SUMS)
        ]
        self.written += [f"{variable} = alloca {kind}" for kind, variable, *_ in copies]
        self._copy_header(copies, back=False)
        in_entry = True
        for line in self.lines[has_label:]:
            in_entry = in_entry and not line.strip().startswith(("br ", "switch "))
            match = _RESULT.match(line)
            if match and in_entry and match[2].startswith("alloca"):
                self._move_to_arena(match[1], match[2])
                continue
            if line.strip().startswith("ret "):
                self._copy_header(copies, back=True)
            self.written.append(_with_header_variables(line, slots))
            if match and match[1] in self.tangents:
                self.written.append(f"{self.tangents[match[1]]} = {self._tangent(*match.groups())}")
            elif not match:
                self._follow_memory(line.strip())
        return self.written

    def _copy_header(self, copies: list[tuple[str, str, str, int]], back: bool) -> None:
        for kind, variable, base, index in copies:
            home = self._step(f"getelementptr double, ptr {base}, i64 {index}")
            source, target = (variable, home) if back else (home, variable)
            value = self._step(f"load {kind}, ptr {source}, align 8")
            self.written.append(f"store {kind} {value}, ptr {target}, align 8")

    def _step(self, instruction: str) -> str:
        self.written.append(f"{(name := next(self.names))} = {instruction}")
        return name

    def _of(self, value: str) -> str:
        return self.tangents.get(value, "zeroinitializer")

    def _move_to_arena(self, name: str, instruction: str) -> None:
        found = re.match(r"alloca (.*?)(?:, (i\d+ \S+))?, align", instruction)
        assert found
        end = self._step(f"getelementptr {found[1]}, ptr null, {found[2] or 'i64 1'}")
        size = self._step(f"ptrtoint ptr {end} to i64")
        self.written.append(f"{name} = call ptr @take(i64 {size})")

    def _place(self, address: str, for_writing: bool) -> str:
        if (slot := self._slot(address, "%cells")) in _SUMS:
            return f"%header.tangent{slot}"
        otherwise = allocator.UNREAD if for_writing else allocator.ZERO
        return self._step(f"call ptr @tangent_of(ptr {address}, i64 {otherwise})")

    def _follow_memory(self, line: str) -> None:
        """Stores of whole numbers count, since LLVM fills and copies short arrays with them."""
        if store := re.match(rf"store (double|i64) ({_VALUE}), ptr ({_NAME})", line):
            kind, value, address = store.groups()
            tangent = self._of(value)
            if (source := self.definitions.get(value, "")).startswith("load i64"):
                self._copy(address, _addresses(source)[0], "8")
            elif (kind == "double" or value == "0") and self._holds_tangent(address):
                place = self._place(address, for_writing=True)
                self.written.append(f"store {self.vector} {tangent}, ptr {place}, align 8")
        elif bulk := re.search(rf"@llvm\.mem(set|cpy|move)\..*, i64 ({_VALUE}), i1 ", line):
            addresses = _addresses(line)
            self._copy(addresses[0], "null" if bulk[1] == "set" else addresses[1], bulk[2])

    def _copy(self, target: str, source: str, size: str) -> None:
        self.written.append(f"call void @copy_tangents(ptr {target}, ptr {source}, i64 {size})")

    def _tangent(self, name: str, instruction: str) -> str:
        """The last instruction for it, after any others have been written."""
        vector = self.vector
        if instruction.startswith("load double"):
            return self._loaded(_addresses(instruction)[0])
        if re.match(rf"phi {_FLAGS}double", instruction):
            pairs = re.findall(rf"\[ ({_VALUE}), ({_NAME}) \]", instruction)
            return f"phi {vector} " + ", ".join(f"[{self._of(x)}, {block}]" for x, block in pairs)
        operands = re.findall(rf"double (?:\w+ )*?({_VALUE})(?=[,)]|$)", instruction)
        if found := re.match(rf"select {_FLAGS}i1 ({_VALUE}), double", instruction):
            return self._selected(found[1], *operands)
        if re.match(rf"freeze double|fneg {_FLAGS}double", instruction):
            return f"{instruction.split()[0]} {vector} {self._of(operands[0])}"
        if found := re.match(rf"(f\w+) {_FLAGS}double ({_VALUE}), ({_VALUE})$", instruction):
            return self._arithmetic(name, *found.groups())
        if found := re.match(r"call [^@]*double @(?:llvm\.)?(\w+)", instruction):
            return self._called(name, found[1], instruction, operands)
        raise NoDerivative(instruction)

    def _loaded(self, address: str) -> str:
        if self._base(address) != "%parameters":
            return f"load {self.vector}, ptr {self._place(address, for_writing=False)}, align 8"
        if (index := self._slot(address, "%parameters")) is None:
            raise NoDerivative(address)
        return f"insertelement {self.vector} zeroinitializer, double 1.0, i64 {index}"

    def _selected(self, condition: str, first: str, second: str) -> str:
        vector = self.vector
        return f"select i1 {condition}, {vector} {self._of(first)}, {vector} {self._of(second)}"

    def _arithmetic(self, result: str, operation: str, x: str, y: str) -> str:
        if operation in ("fadd", "fsub"):
            return f"{operation} nsz contract {self.vector} {self._of(x)}, {self._of(y)}"
        if operation == "fmul":
            return self._weighted([(x, y), (y, x)])
        if operation == "frem":
            turns = self._step(f"fdiv double {self._step(f'fsub double {result}, {x}')}, {y}")
            return self._weighted([(x, "1.0"), (y, turns)])
        if operation != "fdiv":
            raise NoDerivative(operation)
        inverse = self._step(f"fdiv double 1.0, {y}")
        ratio = self._step(f"fmul double {result}, {inverse}")
        return self._weighted([(x, inverse), (y, self._step(f"fneg double {ratio}"))])

    def _called(self, result: str, function: str, instruction: str, operands: list[str]) -> str:
        if function in _EXTREMES:
            is_first = self._step(f"fcmp oeq double {result}, {operands[0]}")
            return self._selected(is_first, *operands)
        if function not in _SLOPES:
            raise NoDerivative(function)
        known = dict(zip("rxy", [result, *operands], strict=False))
        if power := re.search(rf"@llvm\.powi.*, (i\d+ (?:{_VALUE}))\)", instruction):
            known["y"] = self._step(f"sitofp {power[1]} to double")
        slopes = [
            (operand, self._finite(self._evaluated(steps, known)))
            for operand, steps in zip(operands, _SLOPES[function], strict=False)
            if operand in self.tangents
        ]
        return self._weighted(slopes)

    def _evaluated(self, steps: str, known: dict[str, str]) -> str:
        stack: list[str] = []
        for word in steps.split():
            if word in _CALLED:
                stack.append(self._step(f"call double @{word}(double {stack.pop()})"))
            elif word.startswith("f"):
                second, first = stack.pop(), stack.pop()
                stack.append(self._step(f"{word} double {first}, {second}"))
            else:
                stack.append(known.get(word, word))
        return stack[0]

    def _finite(self, slope: str) -> str:
        """The root of a constant zero, say, moves with no parameter."""
        nothing = self._step(f"fsub double {slope}, {slope}")
        is_finite = self._step(f"fcmp ord double {nothing}, 0.0")
        return self._step(f"select i1 {is_finite}, double {slope}, double 0.0")

    def _weighted(self, slopes: list[tuple[str, str]]) -> str:
        """The chain rule, from each operand and the slope in it."""
        vector = self.vector
        everywhere = f"{vector} poison, <{self.width} x i32> zeroinitializer"
        terms = []
        for operand, slope in slopes:
            if tangent := self.tangents.get(operand):
                first = self._step(f"insertelement {vector} poison, double {slope}, i64 0")
                spread = self._step(f"shufflevector {vector} {first}, {everywhere}")
                terms.append(self._step(f"fmul nsz contract {vector} {tangent}, {spread}"))
        terms.append("zeroinitializer")
        return f"fadd nsz contract {vector} {terms[0]}, {terms[1]}"


def _with_header_variables(line: str, slots: dict[str, int]) -> str:
    """`slots` has the addresses in the tape's header, each with its index."""
    instruction = match[2] if (match := _RESULT.match(line)) else line.strip()
    used = [name for name in re.findall(_NAME, instruction) if name in slots]
    if not used or instruction.startswith("getelementptr"):
        return line
    if not instruction.startswith(("load double", "store double")):
        raise NoDerivative(instruction)
    return re.sub(rf"ptr {re.escape(used[0])}(?=,)", f"ptr %header.{slots[used[0]]}", line)


def _addresses(instruction: str) -> list[str]:
    """Its pointer operands. A constant one, which holds no tangent, is `null`."""
    found = re.findall(rf"\bptr (?:\w+(?:\(\w+\))? )*?({_NAME}|@|getelementptr|null)", instruction)
    return [name if name.startswith("%") else "null" for name in found]
