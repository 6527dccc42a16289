"""Makes an LLM's models smaller: it prunes what changes nothing, and drops or ties parameters."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from cogsmith.fits.people import FitSettings, evaluate_model, starting_points
from cogsmith.fits.screener import Variant
from cogsmith.models import contract
from cogsmith.models.contract import Bounds, Model, ModelError
from cogsmith.models.edits import without_parameter
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.record import Candidate
from cogsmith.tasks.layout import Floats, Trials

_PROBES = 8  # pairs of a person and a point, at which a pruned model must give the same likelihood
_FIRST_TRIALS = 30  # most statements show in these that they matter
_NEUTRAL = (0.0, 1.0)
_MOST_TIES = 45


@dataclass(frozen=True)
class Simpler:
    job: str  # such as "drop decay" or "tie gain to loss"
    parameter: str  # the one that goes
    source: str
    score: float  # screened, with the parent's constants uncharged
    point: dict[str, float]  # the first participant's


def pruned(source: str, evaluator: Evaluator) -> tuple[str, tuple[str, ...]]:
    """The model without the statements that change no likelihood, and those statements. A model
    that fails is left as it is, for its fit to say why."""
    try:
        bounds = contract.check(source, evaluator.layout)
        probes = _probes(bounds, evaluator)
        expected = [_likelihoods(source, *probe, evaluator) for probe in probes]
    except ModelError:
        return source, ()

    def is_same(other: str) -> bool:
        try:
            return all(
                np.allclose(_likelihoods(other, *probe, evaluator), values, rtol=1e-9, atol=1e-9)
                for probe, values in zip(probes, expected, strict=True)
            )
        except ModelError:
            return False

    tree = contract.parse(source)
    removed = list[str]()
    for block, statement in list(_removable(tree))[::-1]:
        index = block.index(statement)
        block[index] = ast.Pass()
        if not is_same(ast.unparse(tree)):
            block[index] = statement
            continue
        removed.insert(0, ast.unparse(statement).splitlines()[0])
        if len(block) > 1:
            del block[index]
    shorter = ast.unparse(tree) + "\n" if removed else source
    read = {x.id for x in ast.walk(tree) if isinstance(x, ast.Name)}
    for name in [name for name in bounds if name not in read]:
        shorter = without_parameter(shorter, name, "0")
        removed.append(f"the parameter {name}")
    return shorter, tuple(removed)


def _removable(node: ast.AST) -> Iterator[tuple[list[ast.stmt], ast.stmt]]:
    """In the order of the text, so that from the end, what reads comes before what it reads."""
    for block in (getattr(node, "body", []), getattr(node, "orelse", [])):
        for statement in block if isinstance(block, list) else ():
            text = ast.unparse(statement)
            is_docstring = isinstance(getattr(statement, "value", None), ast.Constant) and (
                isinstance(statement, ast.Expr)
            )
            is_needed = any(f"task.{x}(" in text for x in ("choose", "respond", "next_trial"))
            # Without its step, a loop might never end.
            if not (is_docstring or is_needed):
                yield block, statement
            if not isinstance(statement, ast.While) or is_needed:
                yield from _removable(statement)


Probe = tuple[Sequence[Trials], Sequence[dict[str, float]]]


def _probes(bounds: Bounds, evaluator: Evaluator) -> list[Probe]:
    """A quick one, and then one that takes in everyone."""
    people = evaluator.people
    count = max(len(people), 2 if evaluator.layout.by_rate else _PROBES)
    shares = starting_points(bounds, "pruning", FitSettings(starts=count))
    if not bounds:
        shares = np.zeros((count, 0))
    points = [
        {
            name: low + (high - low) * x
            for (name, (low, high)), x in zip(bounds.items(), row, strict=True)
        }
        for row in shares
    ]
    first = people[0]
    length = min(_FIRST_TRIALS, len(first.rows))
    ends = (*(end for end in first.block_ends if end < length), length)
    opening = replace(first, rows=first.rows[:length], block_ends=ends)
    return [([opening], points[:1]), ([people[i % len(people)] for i in range(count)], points)]


def _likelihoods(
    source: str, people: Sequence[Trials], points: Sequence[dict[str, float]], evaluator: Evaluator
) -> Floats:
    alone = evaluator.settings.changed(workers=1)
    return evaluate_model(Model("pruned", source), evaluator.layout, people, points, alone)


def simpler_models(
    parent: Candidate, evaluator: Evaluator, ties: bool, stand_ins: Mapping[str, Collection[str]]
) -> list[Simpler]:
    """For each parameter, the best way to drop it and to tie it, from the best down. It is dropped
    by holding it at 0 or 1, which cost nothing.

    The library's parameters take only their `stand_ins`. A step that the library cannot take
    would improve on its model with nothing of the LLM's, and the LLM would get the credit.
    """
    assert parent.fit
    bounds = contract.bounds_of(parent.source)
    steps = [
        (f"drop {name}", name, repr(value))
        for name, (low, high) in bounds.items()
        for value in _NEUTRAL
        if low - 1e-3 <= value <= high and (name not in stand_ins or repr(value) in stand_ins[name])
    ]
    pairs = [
        (a, b)
        for a, b in combinations(bounds, 2)
        if ties and bounds[a] == bounds[b]
        if not {a, b} <= stand_ins.keys() or a in stand_ins[b] or b in stand_ins[a]
    ]
    steps += [(f"tie {second} to {first}", second, first) for first, second in pairs[:_MOST_TIES]]
    starts = {x: np.array([p.best_point[x] for p in parent.fit.participants]) for x in bounds}
    variants = [
        Variant(
            {x: pair for x, pair in bounds.items() if x != name},
            starts,
            {} if stand_in in bounds else {name: float(stand_in)},
            {name: stand_in} if stand_in in bounds else {},
        )
        for _, name, stand_in in steps
    ]
    try:
        estimates = evaluator.screener(parent.source, list(bounds)).screen(variants)
    except ModelError:  # it runs interpreted, which is too slow for this
        return []
    found = [
        Simpler(
            job,
            name,
            without_parameter(parent.source, name, stand_in),
            estimate.score,
            estimate.first,
        )
        for (job, name, stand_in), estimate in zip(steps, estimates, strict=True)
        if estimate
    ]
    best: dict[str, Simpler] = {}
    for one in sorted(found, key=lambda one: one.score):
        best.setdefault(one.job, one)
    return list(best.values())
