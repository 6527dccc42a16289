"""`plan`'s power with few trials, against that of the full posterior on studies simulated here.

`python -m benchmarks.power_agreement within` runs one design. Fits are kept, so it resumes.
"""

import logging
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import cogsmith
from benchmarks.measuring import finish, report

LOGITS = {"rate": (-0.8, 0.7, 1), "beta": (-0.4, 0.7, 10)}  # mean, SD and the upper bound
RULE = {"given": ["choice"], "probability": ["left", "right"]}
STEPS = [{"choose": "choice", "options": [0, 1]}, {"see": "reward", "simulate": RULE}]
TASK = {"participant": "id", "trial": STEPS}


@dataclass(frozen=True)
class Design:
    kind: str
    people: int
    parameter: str
    size: float
    n_studies: int = 300
    chances: tuple = ((0.3, 0.7),) * 40  # of each option, in each trial


DESIGNS = {
    "between": Design("between", 20, "beta", 1.0),
    "covariate": Design("covariate", 40, "beta", 0.5),
    # These two had no part in setting `plan`'s allowance for small, noisy studies.
    "within": Design("within", 20, "beta", 1.0, 200),
    "reversal": Design("between", 25, "rate", 0.9, 300, ((0.2, 0.8),) * 25 + ((0.8, 0.2),) * 25),
}


def learner(task, rate=(0, 1), beta=(0, 10)):
    values = np.full(2, 0.5)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))  # noqa: F821
        values[choice] += rate * (task.reward - values[choice])


def study(design, rng):
    n, size, place = design.people, design.size, list(LOGITS).index(design.parameter)
    count = n if design.kind == "covariate" else 2 * n
    scores, ids = rng.standard_normal((count, 2)), np.arange(count)
    if design.kind == "covariate":
        x = rng.standard_normal(n)
        scores[:, place] = size * x + np.sqrt(1 - size**2) * scores[:, place]
    else:
        x = np.repeat(["a", "b"], n)
        if design.kind == "within":
            ids, scores[n:] = ids % n, 0.5 * scores[:n] + np.sqrt(0.75) * scores[n:]
        scores[:, place] += size * np.where(x == "b", 0.5, -0.5)
    means, sds, tops = np.transpose([*LOGITS.values()])
    rate, beta = (tops * expit(means + sds * scores)).T
    values, everyone, rows = np.full((count, 2), 0.5), np.arange(count), []
    for chances in design.chances:
        choice = (rng.random(count) < expit(beta * (values[:, 1] - values[:, 0]))).astype(int)
        reward = (rng.random(count) < np.take(chances, choice)).astype(int)
        values[everyone, choice] += rate * (reward - values[everyone, choice])
        row = {"id": ids, "x": x, "choice": choice, "reward": reward}
        rows.append(pd.DataFrame(row).assign(left=chances[0], right=chances[1]))
    return pd.concat(rows).sort_values(["id", "x"], kind="stable", ignore_index=True)


def by_posterior(design, number):
    """Its p, or None if the fit is refused."""
    asked = {"by" if design.kind == "within" else "covariates": "x"}
    data = study(design, np.random.default_rng(number))
    try:
        fits = cogsmith.fit(TASK, learner, data=data, **asked)
    except cogsmith.CogsmithError as error:
        if not str(error).startswith("The model learner failed"):
            raise
        return None
    return fits.summary("effects").set_index("parameter").loc[design.parameter, "p"]


def by_plan(design):
    noise = np.random.default_rng(0).standard_normal(1_000_000)
    people = {name: top * expit(mean + sd * noise) for name, (mean, sd, top) in LOGITS.items()}
    return cogsmith.plan(
        TASK,
        learner,
        people=design.people,
        effect={design.parameter: design.size},
        design=design.kind,
        parameters={name: (x.mean(), x.std()) for name, x in people.items()},
        schedules=pd.DataFrame(design.chances, columns=["left", "right"]),
    ).table["power"][0]


def compare(name):
    design, found = DESIGNS[name], []
    report(f"{name}: power by `plan`, in points", quick := 100 * by_plan(design))
    for number in range(design.n_studies):
        found.append(by_posterior(design, number))
        print(f"study {number + 1}: p = {found[-1]}", file=sys.stderr, flush=True)
    full = 100 * np.mean([p is not None and p < 0.05 for p in found])
    report(f"  by the posterior, in {len(found)} studies ({found.count(None)} refused)", full)
    report("  its standard error", np.sqrt(full * (100 - full) / len(found)))
    report("  the gap", abs(full - quick), at_most=7)


if __name__ == "__main__":
    logging.getLogger("cogsmith").setLevel(logging.WARNING)
    for name in sys.argv[1:] or DESIGNS:
        compare(name)
    finish()
