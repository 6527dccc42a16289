"""The job that ranks the grammar's terms by a score test from one fitted model.

Terms come in groups, which name the job's `tables` by their place. `search/proposers/leads.py`
writes them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from cogsmith.engine import kernels, term_kernels
from cogsmith.engine.bayes.placement import N_LANES
from cogsmith.engine.bayes.score_test import CLOSE_RIVALS, Parent, gains
from cogsmith.engine.compiler.supply import loaded_kernels
from cogsmith.engine.jobs.sensitivity import SLIGHT, Fitted, Response, responses_of
from cogsmith.engine.term_kernels import CROSSED, SHARED
from cogsmith.tasks.layout import Floats

# Correlations between two terms' scores, trial by trial.
_SAME, _ALIKE, _RELATED = 0.97, 0.8, 0.3
_DISTINCT = 0.55
_RESAMPLES = 200

Group = dict[str, Any]


@dataclass(frozen=True)
class Batch:
    """At most eight columns of a group."""

    group: int
    columns: Sequence[tuple[int, float]]  # each one's signal, by its place in the group, and rate
    values: Sequence[tuple[Response, Floats]]  # (trials, options, lanes), at each outlet
    gates: Floats  # (trials, gates); the first is no gate
    charges: Floats  # for each column and gate


@dataclass(frozen=True)
class Found:
    place: tuple[int, int, int]  # the group, the signal, and the gate or -1
    rate: float
    gain: float  # less its charge
    charge: float
    weight: float
    spread: float  # of its values over the options, in a trial where that is large
    sums: Floats
    scores: Floats  # of each trial, with a length of 1


def terms_job(job: dict[str, Any]) -> dict[str, Any]:
    """The leading terms that differ from each other. For the term at the place `watched`, the
    share of resampled people in which it would join."""
    fitted = Fitted.of(job)
    responses, parent = responses_of(fitted, job["outlets"], job["units"], job["varies"])
    watched = tuple(job["watched"] or ())
    found = []
    for batch in _batches(job, fitted, responses):
        found += _best_of(batch, parent, job["weight_of_sample"], watched)
    found.sort(key=lambda one: -one.gain)
    keys = ("place", "rate", "gain", "weight", "spread")
    leads = [{key: getattr(x, key) for key in keys} for x in _distinct(found, job["n_leads"])]
    own = next((x for x in found if x.place == watched), None)
    return {"leads": leads, "returns": _returns(own, found, parent, job) if own else None}


def _batches(job: dict[str, Any], fitted: Fitted, responses: Sequence[Response]) -> Iterator[Batch]:
    tables = job["tables"]
    n_trials = len(job["units"])
    no_gate = np.ones((n_trials, 1))
    gates = [
        np.column_stack([no_gate, *(tables[x] for x in own["gates"])]) for own in job["outlets"]
    ]
    base = fitted.run({})
    for index, group in enumerate(job["groups"]):
        columns = list(product(range(len(group["signals"])), group["rates"]))
        ledger = Ledger.of(group, job) if "rule" in group else None
        for first in range(0, len(columns), N_LANES):
            some = columns[first : first + N_LANES]
            signals = [tables[group["signals"][place]] for place, _ in some]
            charges = np.array([group["charges"][place] for place, _ in some])
            if "switch" in group:
                values = _of_gated_dial(fitted, group, signals, responses, base)
                yield Batch(index, some, values, no_gate, charges[:, :1])
                continue
            own, response = gates[group["outlet"]], responses[group["outlet"]]
            lanes = ledger.values(signals, [x for _, x in some]) if ledger else _in_lanes(signals)
            if direction := group["direction"]:
                lanes = lanes.reshape(n_trials, 1, N_LANES) * np.array(direction)[:, None]
            charges = charges[:, np.minimum(np.arange(own.shape[1]), 1)]
            yield Batch(index, some, [(response, lanes)], own, charges)


def _in_lanes(arrays: Sequence[Floats]) -> Floats:
    lanes = np.zeros((*arrays[0].shape, N_LANES))
    for lane, array in enumerate(arrays):
        lanes[..., lane] = array
    return lanes


def _of_gated_dial(
    fitted: Fitted,
    group: Group,
    gates: Sequence[Floats],
    responses: Sequence[Response],
    base: dict[str, Floats],
) -> list[tuple[Response, Floats]]:
    """A rate's effect lasts, so the model itself is run with each gate."""
    runs = []
    for gate in gates:
        fitted.set_gate(gate)
        step = SLIGHT / np.abs(gate).max()
        kept = fitted.run({group["switch"]: 1, group["nudge"]: step})
        runs.append([(kept[x.name] - base[x.name]) / (step * x.scale) for x in responses])
    return [(x, _in_lanes(own)) for x, own in zip(responses, zip(*runs, strict=True), strict=True)]


@dataclass(frozen=True)
class Ledger:
    """A memory's rule, with where each trial reads and writes."""

    rule: int
    shape: tuple[int, int]  # its rows, and the cells of each
    trials: Floats
    reads: Floats
    writes: Floats
    is_written: Floats

    @classmethod
    def of(cls, group: Group, job: dict[str, Any]) -> "Ledger":
        tables, address = job["tables"], group["address"]
        n_trials = len(job["begins"])
        given = {name: tables[place] for name, place in address["tables"].items()}
        size = int(np.prod(address["shape"]))
        reads: tuple[Any, Any]
        if "features" in given:
            reads = (np.arange(size), given["features"])
        elif "cues" in given:
            cells = np.arange(size).reshape(-1, given["cues"].shape[1])
            reads = (cells, given["cues"][:, None])
        else:
            cells = given.get("cells", np.arange(size)[None])
            reads = (cells[..., None] % size, np.ones((n_trials, 1, 1)))
        shares = given.get("share", np.ones((n_trials, 1)))
        cells = given.get("at", np.zeros(n_trials))[:, None] * shares.shape[1]
        writes = np.stack([(cells + np.arange(shares.shape[1])) % size, shares], -1, dtype=float)
        rows = np.zeros(n_trials)
        for place, length in group["context"]:
            rows = rows * length + tables[place] % length
        return cls(
            group["rule"],
            (int(np.prod([length for _, length in group["context"]])), size),
            np.column_stack([job["begins"], rows]),
            np.stack(np.broadcast_arrays(*reads), axis=-1, dtype=float),
            np.nan_to_num(writes),
            ~np.isnan(writes).any(axis=(1, 2)),
        )

    def values(self, signals: Sequence[Floats], rates: Sequence[float]) -> Floats:
        lanes = _in_lanes(signals)
        is_present = ~np.isnan(lanes) & self.is_written[:, None]
        given = np.stack([np.where(is_present, lanes, 0), is_present], axis=1)
        values = np.empty((*self.reads.shape[:2], N_LANES))
        table, counts = np.empty((2, *self.shape, N_LANES))
        rule, speeds = np.array([self.rule], float), _in_lanes([np.array([x]) for x in rates])
        tables = (values, table, counts, rule, speeds, self.trials, self.reads, self.writes, given)
        kernels.bind(loaded_kernels(), term_kernels.remember, *tables)()
        return values


def _best_of(
    batch: Batch, parent: Parent, weight_of_sample: float, watched: tuple[int, ...]
) -> list[Found]:
    """The best without a gate, the best of all, and any that is watched."""
    n_units, n_gates = len(parent.scores), batch.gates.shape[1]
    size = SHARED + batch.values[0][0].options.shape[2] - CROSSED
    sums = np.zeros((n_units, n_gates, size, N_LANES))
    scores = np.empty((len(batch.values), len(batch.gates), N_LANES))
    for (response, values), own in zip(batch.values, scores, strict=True):
        tables = (np.empty((size, N_LANES)), values, response.options, batch.gates, response.units)
        kernels.bind(loaded_kernels(), term_kernels.add_moments, sums, own, *tables)()
    sums = sums.transpose(0, 3, 1, 2)[:, : len(batch.columns)]
    everyone = np.full((1, n_units), weight_of_sample)
    tested = gains(parent, sums.reshape(n_units, -1, size), everyone)
    raw, weights = (np.nan_to_num(x).reshape(batch.charges.shape) for x in tested)
    net = raw - batch.charges
    places = {(int(net[:, 0].argmax()), 0), divmod(int(net.argmax()), n_gates)}
    if watched[:1] == (batch.group,):
        lanes = [lane for lane, (signal, _) in enumerate(batch.columns) if signal == watched[1]]
        places |= (
            {(max(lanes, key=lambda x: net[x, watched[2] + 1]), watched[2] + 1)} if lanes else set()
        )
    found = []
    for lane, gate in sorted(places):
        signal, rate = batch.columns[lane]
        own = scores[..., lane].sum(axis=0) * batch.gates[:, gate]
        found.append(
            Found(
                (batch.group, signal, gate - 1),
                rate,
                float(net[lane, gate]),
                float(batch.charges[lane, gate]),
                float(weights[lane, gate]),
                _spread(batch, lane, gate),
                sums[:, lane, gate].copy(),
                (own / (np.linalg.norm(own) + 1e-12)).astype(np.float32),
            )
        )
    return found


def _spread(batch: Batch, lane: int, gate: int) -> float:
    response, values = batch.values[0]
    trials = np.flatnonzero(response.units >= 0)
    trials = trials[:: 1 + len(trials) // 500]
    own = values[trials, :, lane] * batch.gates[trials, gate, None]
    spreads = np.ptp(own, axis=1) if own.shape[1] > 1 else np.abs(own[:, 0])
    spreads = np.sort(spreads[spreads > 0])
    return float(spreads[int(0.9 * len(spreads))]) if len(spreads) else 1.0


def _distinct(ranked: Sequence[Found], count: int) -> list[Found]:
    kept: list[Found] = []
    for one in ranked:
        if len(kept) == count:
            break
        limit = _SAME if len(kept) < CLOSE_RIVALS else _DISTINCT
        if all(abs(one.scores @ x.scores) < limit and one.place != x.place for x in kept):
            kept.append(one)
    return kept


def _returns(own: Found, found: Sequence[Found], parent: Parent, job: dict[str, Any]) -> float:
    """It returns if it, or one nearly like it, earns its charge and beats every related term."""
    likeness = np.abs([own.scores @ x.scores for x in found])
    related = [x for x, r in zip(found, likeness, strict=True) if r > _RELATED or x is own]
    is_alike = np.array([abs(own.scores @ x.scores) > _ALIKE or x is own for x in related])
    n_units = len(parent.scores)
    rng = np.random.default_rng(job["seed"])
    counts = rng.multinomial(n_units, np.full(n_units, 1 / n_units), _RESAMPLES)
    sums = np.stack([x.sums for x in related], axis=1)
    net = gains(parent, sums, counts * job["weight_of_sample"])[0] - [x.charge for x in related]
    return float(np.mean(is_alike[net.argmax(axis=1)] & (net.max(axis=1) > 0)))
