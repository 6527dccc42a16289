"""Everyone's log likelihood with its gradient: exact where the model can be differentiated, and
otherwise by differences."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cogsmith.engine import kernels, tape
from cogsmith.engine.bayes.prior import share_of_range
from cogsmith.engine.bayes.sites import Slopes
from cogsmith.engine.compiler import derivatives, machine_code, supply
from cogsmith.engine.compiler.machine_code import MachineCode
from cogsmith.engine.program import Program
from cogsmith.engine.sandbox import pulse
from cogsmith.tasks.layout import Floats, Trials

People = Sequence[Sequence[Trials | None]]  # each one's trials at each level
OfPerson = Callable[[int, Floats], tuple[float, Floats]]

_STEP = 1e-6  # in logits
_N_CHECKED = 4  # people
_TRIALS_PER_THREAD = 20_000  # fewer take no longer than waking a thread


def slopes_of(program: Program, people: People, points: Floats, n_threads: int = 1) -> Slopes:
    """`points` are logits for each person, at which the exact slopes are checked."""
    program.compile()
    of_person = _by_differences(program, people)

    def by_differences(logits: Floats) -> tuple[Floats, Floats]:
        values, slopes = zip(*map(of_person, range(len(people)), logits), strict=True)
        return np.array(values), np.array(slopes)

    if not (code := supply.differentiated_code(program.tree, len(program.low))):
        return by_differences
    n_trials = sum(len(trials.rows) for levels in people for trials in levels if trials)
    # Numba's own helpers, as for lists, count on the interpreter's lock.
    is_alone = any(name.startswith(("NRT_", "numba_", "Py")) for name in code.needs)
    n_threads = 1 if is_alone else max(1, min(n_threads, n_trials // _TRIALS_PER_THREAD))
    exact = _exact(program, code, people, of_person, n_threads)
    found = exact(points)[1]
    expected = np.array([of_person(*pair)[1] for pair in enumerate(points[:_N_CHECKED])])
    agrees = np.allclose(found[:_N_CHECKED], expected, rtol=0.01, atol=0.02)
    return exact if agrees else by_differences


def _by_differences(program: Program, people: People) -> OfPerson:
    likelihoods = [[x and program.likelihood(x) for x in levels] for levels in people]
    size = len(program.low)
    nudges = _STEP * np.eye(size + 1, size, -1)

    def of_person(person: int, logits: Floats) -> tuple[float, Floats]:
        if np.isnan(logits).any():  # the sampler has run off, which is no fault of the model
            return -np.inf, np.zeros(len(logits))
        by_level = logits.reshape(size, -1)
        value, slopes = 0.0, np.zeros(by_level.shape)
        for level, nll in enumerate(likelihoods[person]):
            if nll:
                shares = share_of_range(by_level[:, level] + nudges)
                found = nll(program.low + program.span * shares)
                value -= found[0]
                slopes[:, level] = (found[0] - found[1:]) / _STEP
        return value, slopes.ravel()

    return of_person


def _exact(
    program: Program, code: MachineCode, people: People, of_person: OfPerson, n_threads: int
) -> Slopes:
    size = len(program.low)
    nothing = Trials("", np.zeros((0, program.layout.width)), ())
    tapes = [[tape.write_tape(program.layout, x or nothing) for x in levels] for levels in people]
    addresses = np.array(
        [[(x.ctypes.data, y.ctypes.data, len(y)) for x, y in levels] for levels in tapes], float
    )
    logits, slopes = np.zeros((2, len(people), size, len(people[0])))
    values = np.zeros(len(people))
    bounds = np.array([program.low, program.span + program.low])
    copies = [machine_code.load(code) for _ in range(n_threads)]  # each has its own memory
    calls = []
    ends = np.linspace(0, len(people), n_threads + 1).astype(int)
    for copy, some in zip(copies, map(slice, ends, ends[1:]), strict=True):
        model = np.array([copy.address("model"), derivatives.width_for(size)], float)
        tables = (model, addresses[some], bounds, logits[some], values[some], slopes[some])
        loaded = supply.loaded_kernels()
        calls.append(kernels.bind(loaded, kernels.slopes_at, *tables, locks=n_threads == 1))
    pool = ThreadPoolExecutor(n_threads)
    rows, by_rows = logits.reshape(len(people), -1), slopes.reshape(len(people), -1)
    watched = pulse.Watched()

    def exact(points: Floats, _alive: object = (tapes, copies)) -> tuple[Floats, Floats]:
        rows[:] = points
        others = [pool.submit(call) for call in calls[1:]]
        with watched:
            calls[0]()
            for other in others:
                other.result()
        if np.isnan(values.sum()):
            for person in np.flatnonzero(np.isnan(values)):  # if the model fails, this says where
                values[person], by_rows[person] = of_person(int(person), points[person])
        return values.copy(), by_rows.copy()

    return exact
