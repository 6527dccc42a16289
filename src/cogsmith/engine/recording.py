"""Runs a compiled switchboard, and records what it marks as kept in each trial."""

import ast
from dataclasses import replace
from functools import cached_property

import numpy as np

from cogsmith.engine import native, tape
from cogsmith.engine.program import Program
from cogsmith.models.contract import ModelError
from cogsmith.models.kept import GATE, KEPT, KEPT_SCORE
from cogsmith.responses.header import KEPT_AT, KEPT_END
from cogsmith.syntax import parse_expression
from cogsmith.tasks.layout import Floats, Layout, Trials


class _Keeping(ast.NodeTransformer):
    def __init__(self, gate_at: int) -> None:
        self.gate_at = gate_at

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return _in_place_of(node, f"_see(task, {self.gate_at}, 0)") if node.id == GATE else node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if not (name := ast.unparse(node.targets[0])).startswith(KEPT):
            return self.generic_visit(node)
        call = f"_keep_all(task, {ast.unparse(node.value)})"
        if name == KEPT_SCORE:
            call = "_keep(task, _log_likelihood(task))"
        return ast.copy_location(ast.Expr(_in_place_of(node, call)), node)


def _in_place_of(node: ast.AST, code: str) -> ast.expr:
    written = parse_expression(code)
    for part in ast.walk(written):
        ast.copy_location(part, node)
    return written


def keeping_program(source: str, layout: Layout) -> Program:
    return Program(source, layout, _Keeping(layout.width).visit, limited=False)


def recording_program(source: str, layout: Layout) -> Program:
    program = keeping_program(source, layout)
    program.compile()
    if not program.compiled:
        raise ModelError("interpreted", program.why_interpreted or "it cannot be compiled")
    return program


class Recorder:
    """For one person. It has room for `n_runs`, each with `width` numbers a trial."""

    def __init__(self, program: Program, trials: Trials, width: int, n_runs: int) -> None:
        assert program.compiled
        self._layout, self._trials = program.layout, trials
        wider = replace(program.layout, width=program.layout.width + 1)
        cells, edges = tape.write_tape(
            wider, replace(trials, rows=np.pad(trials.rows, ((0, 0), (0, 1))))
        )
        self._cells = np.concatenate([cells, np.zeros(n_runs * len(trials.rows) * width)])
        self._room = self._cells[len(cells) :].reshape(n_runs, len(trials.rows), width)
        self._first = len(cells)
        # What the model reads as its GATE, in each trial.
        self.gate = self._cells[int(edges[0]) + wider.width - 1 : int(edges[-1]) : wider.width]
        self.evaluator = native.Evaluator(program.compiled, self._cells, edges, len(program.low))

    def record(self, points: Floats) -> tuple[Floats, Floats]:
        """The NLL at each point, and what was kept there, until the next call."""
        self._cells[KEPT_AT], self._cells[KEPT_END] = self._first, len(self._cells)
        nlls, _ = self.evaluator.values_at(points)
        self._cells[KEPT_END] = 0
        return nlls, self._room[: len(points)]

    @cached_property
    def is_scored(self) -> Floats:
        """For each option of each choice, trial after trial."""
        slots = [x.scored for x in self._layout.choices for _ in range(x.n_options)]
        return self._trials.rows[:, slots].ravel()
